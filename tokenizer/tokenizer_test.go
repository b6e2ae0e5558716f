package tokenizer

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode/utf16"

	"github.com/tenon-ml/tenon/internal/base/textfile"
)

// suite is what Python makes of some texts; tools/reference/tokenizer_cases.py writes it.
type suite struct {
	VocabSize int
	Cases     []pythonCase
}

type pythonCase struct {
	EncodeOptions
	Text, Hex               string
	Second                  *string
	IDs                     []int32
	TypeIDs, Decoded, Plain string

	Shuffled     []int32 // ids in an order that no text gives
	ShuffledText string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func readSuite(path string) suite {
	var s suite
	must(0, textfile.ReadJSON(path, &s))
	return s
}

func (c pythonCase) check(tok *Tokenizer) error {
	text := c.Text + string(must(hex.DecodeString(c.Hex)))
	got := must(tok.Encode(text, c.EncodeOptions))
	if c.Second != nil {
		got = must(tok.EncodePair(text, *c.Second, c.EncodeOptions))
	}
	var types strings.Builder
	for _, id := range got.TypeIDs {
		types.WriteByte('0' + byte(id))
	}
	if !slices.Equal(got.IDs, c.IDs) || types.String() != c.TypeIDs {
		return fmt.Errorf("%+.200q with %+v:\n got %v %s\nwant %v %s", text, c.EncodeOptions, got.IDs, &types, c.IDs, c.TypeIDs)
	}
	for skip, want := range map[bool]string{false: c.Decoded, true: c.Plain} {
		if got, err := tok.Decode(c.IDs, DecodeOptions{SkipSpecial: skip}); got != want || err != nil {
			return fmt.Errorf("Decode(%v, %v) = %q, %w; want %q", c.IDs, skip, got, err, want)
		}
		if got := streamed(tok, c.IDs, skip); got != want {
			return fmt.Errorf("streaming %v, %v gives %q, want %q", c.IDs, skip, got, want)
		}
	}
	if got := streamed(tok, c.Shuffled, false); got != c.ShuffledText {
		return fmt.Errorf("streaming %v gives %+q, want %+q", c.Shuffled, got, c.ShuffledText)
	}
	return nil
}

// streamed decodes one id at a time, and marks any piece that splits a character.
func streamed(tok *Tokenizer, ids []int32, skipSpecial bool) string {
	var text strings.Builder
	stream := tok.NewStream(DecodeOptions{SkipSpecial: skipSpecial})
	for _, id := range ids {
		text.WriteString(strings.ToValidUTF8(must(stream.Add(id)), "<split>"))
	}
	return text.String() + stream.Flush()
}

func (s suite) check(t *testing.T, tok *Tokenizer) {
	if tok.VocabSize() != s.VocabSize || len(s.Cases) == 0 {
		t.Errorf("VocabSize is %d, want %d; %d cases", tok.VocabSize(), s.VocabSize, len(s.Cases))
	}
	for _, c := range s.Cases {
		if err := c.check(tok); err != nil {
			t.Error(err)
			return
		}
	}
}

func checkSuites(t *testing.T, folder string) {
	paths := must(filepath.Glob(filepath.Join(folder, "*.cases.json")))
	if len(paths) == 0 {
		t.Fatal("no cases in", folder)
	}
	for _, path := range paths {
		base := strings.TrimSuffix(path, ".cases.json")
		t.Run(filepath.Base(base), func(t *testing.T) { readSuite(path).check(t, must(Load(base+".json"))) })
	}
}

func TestMatchesPython(t *testing.T) { checkSuites(t, "testdata") }

func TestManyGoroutines(t *testing.T) {
	tok, s := must(Load("testdata/accents.json")), readSuite("testdata/accents.cases.json")
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() { s.check(t, tok) })
	}
	group.Wait()
}

func TestFileAsEditorsSaveIt(t *testing.T) {
	clean := must(os.ReadFile("testdata/uncased.json"))
	var tree map[string]any
	must(0, json.Unmarshal(clean, &tree))
	delete(tree["model"].(map[string]any), "type") // as in older files
	sorted := strings.ReplaceAll(string(must(json.MarshalIndent(tree, "", "\t"))), "\n", "\r\n")
	var wide []byte
	for _, unit := range utf16.Encode([]rune(sorted)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, data := range map[string]string{
		"BOM":               "\ufeff" + string(clean),
		"sorted keys, CRLF": sorted,
		"spaced colons":     strings.ReplaceAll(sorted, `": `, "\" \t:\r\n "),
		"UTF-16":            "\xff\xfe" + string(wide),
	} {
		t.Run(name, func(t *testing.T) { readSuite("testdata/uncased.cases.json").check(t, must(Parse([]byte(data)))) })
	}
	if _, err := Parse(wide); err == nil || !strings.Contains(err.Error(), "UTF-16 with a byte order mark") {
		t.Errorf("UTF-16 with no mark: got %v", err)
	}
}

func TestLookup(t *testing.T) {
	var file struct {
		Model struct{ Vocab map[string]int32 }
		Added []struct {
			ID      int32
			Content string
		} `json:"added_tokens"`
	}
	must(0, textfile.ReadJSON("testdata/unsplit.json", &file))
	for _, token := range file.Added {
		file.Model.Vocab[token.Content] = token.ID
	}
	tok := must(Load("testdata/unsplit.json"))
	for token, id := range file.Model.Vocab {
		gotID, hasID := tok.ID(token)
		gotToken, hasToken := tok.Token(id)
		if gotID != id || gotToken != token || !hasID || !hasToken {
			t.Errorf("%q is %d and %d is %q", token, gotID, id, gotToken)
		}
	}
	if id, ok := tok.ID("absent"); ok {
		t.Errorf("an absent token has id %d", id)
	}
	for _, id := range []int32{-1, int32(tok.VocabSize()), math.MaxInt32} {
		if _, err := tok.Decode([]int32{5, id}, DecodeOptions{}); err == nil || !strings.Contains(err.Error(), "position 1") {
			t.Errorf("decoding id %d: got %v", id, err)
		}
	}
}

func TestBadMaxLength(t *testing.T) {
	tok := must(Load("testdata/uncased.json"))
	for _, limit := range []int{-1, 1} {
		if _, err := tok.Encode("a", EncodeOptions{MaxLength: limit}); err == nil {
			t.Errorf("Encode accepted %d", limit)
		}
	}
	if _, err := tok.EncodePair("a", "b", EncodeOptions{MaxLength: 2}); err == nil {
		t.Error("EncodePair accepted 2")
	}
}

func wordPieceWith(vocab string) string {
	return `"model":{"type":"WordPiece","unk_token":"?","continuing_subword_prefix":"##",` +
		`"max_input_chars_per_word":9,"vocab":` + vocab + `}`
}

func TestRefusedFiles(t *testing.T) {
	model := wordPieceWith(`{"?":0}`) + ","
	template := model + `"post_processor":{"type":"TemplateProcessing","single":`
	for fields, want := range map[string]string{
		`"model":{"vocab":{},"merges":[],"dropout":0.1}`: `BPE setting "dropout" is not supported`,
		`"model":{"vocab":[["a",-1.5]]}`:                 `"Unigram without unk_id" is not supported`,

		`"model":{"vocab":{"a":0},"merges":["a a"]}`:      `the merge of "a" and "a"`,
		`"model":{"vocab":{"a":0},"merges":["a"]}`:        `not two tokens`,
		`"model":{"vocab":{"a":0},"merges":[["a"]]}`:      `not a list of pairs`,
		`"model":{"vocab":[["a",-1.5]],"unk_id":1}`:       `unk_id 1`,
		`"model":{"vocab":[["a",-1],[2,"b"]],"unk_id":0}`: `each with its score`,
		`"model":{"vocab":[["a"]],"unk_id":0}`:            `each with its score`,
		`"model":{"vocab":[],"unk_id":0}`:                 `each with its score`,

		model + `"normalizer":{"type":"Precompiled","precompiled_charsmap":"CAAAAAAA"}`:           "damaged",
		model + `"normalizer":{"type":"Replace","pattern":{"Regex":"[[:alpha:]]"}}`:               `pattern "[[:alpha:]]" is not supported`,
		model + `"decoder":{"type":"Sequence","decoders":[{"type":"Fuse"},{"type":"WordPiece"}]}`: `"WordPiece" is not supported`,

		`"model":{"vocab":{},"unk_token":"?"}`:      `unk_token "?" is not in the vocab`,
		model + `"version":"9.0"`:                   `version "9.0" is not supported`,
		model + `"pre_tokenizer":{"type":"Other"}`:  `pre_tokenizer "Other" is not supported`,
		model + `"post_processor":{"type":"Other"}`: `post_processor "Other" is not supported`,
		model + `"decoder":{"type":"CTC"}`:          `decoder "CTC" is not supported`,

		model + `"normalizer":{"type":"Sequence","normalizers":[{"type":"Other"}]}`: `normalizer "Other" is not supported`,
		model + `"normalizer":{"type":"BertNormalizer","lowercase":"yes"}`:          `string in field "lowercase"`,
		model + `"post_processor":{"type":"BertProcessing","cls":["a"]}`:            "cls and sep",

		model + `"normalizer":` + strings.Repeat(`{"type":"Sequence","normalizers":[`, 40) + strings.Repeat("]}", 40): "nested",
		model + `"normalizer":` + strings.Repeat(`{"type":"Sequence","normalizers":[`, 99) + strings.Repeat("]}", 99): "nests deeper",

		`"hidden_size":384`:                           "not a tokenizer.json",
		`"model":{"type":"WordPiece"`:                 "invalid JSON",
		`"model":{"type":"WordPiece"}`:                "no unk_token",
		model + `"normalizer":{}`:                     "normalizer has no type",
		wordPieceWith(`null`):                         "not a JSON object",
		wordPieceWith(`{}`):                           `unk_token "?" is not in the vocab`,
		wordPieceWith(`{"?":-1}`):                     `the id of "?"`,
		wordPieceWith(`{"?":{"a":1}}`):                `the id of "?"`,
		wordPieceWith(`{"?":2147483648}`):             `the id of "?"`,
		wordPieceWith(`{"?":0,"?":1}`):                "twice",
		wordPieceWith("{\"\xe9\":0}"):                 "line 1 is not UTF-8",
		template + `[{"Sequence":{"id":"B"}}]}`:       `has the sequences ["B"]`,
		template + `[{"SpecialToken":{"id":"[X]"}}]}`: `no valid ids for "[X]"`,
		template + `[{}]}`:                            "neither",
	} {
		_, err := Parse([]byte("{" + fields + "}"))
		if err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, errors.ErrUnsupported) != strings.HasSuffix(want, "supported") {
			t.Errorf("%.200s: got %v, want %q", fields, err, want)
		}
	}
	if _, err := Load("testdata/absent.json"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("missing file: got %v", err)
	}
}

// Quadratic work on any of these would take hours.
func TestLongInputs(t *testing.T) {
	const n = 1 << 19
	tok := must(Load("testdata/uncased.json"))
	for unit, want := range map[string]int{"a": 1, " ": 0, "[": n, "\u0301\u0316": 0, "中": n, "\xff": 0, "cats ": n} {
		if got := must(tok.Encode(strings.Repeat(unit, n), EncodeOptions{OmitSpecial: true})); len(got.IDs) != want {
			t.Errorf("%q repeated gives %d ids, want %d", unit, len(got.IDs), want)
		}
	}
}

func TestMaxLengthLeavesTheRestUnread(t *testing.T) {
	tok := must(Load("testdata/uncased.json"))
	read := 0
	tok.normalizer.add(eachCharacter(func(text string) string { read += len(text); return text }))
	for _, unit := range []string{"the cat ", "中文"} {
		read = 0
		text := strings.Repeat(unit, 100_000)
		got := must(tok.EncodePair(text, text, EncodeOptions{MaxLength: 63}))
		if len(got.IDs) != 63 || read > 8*chunkLen {
			t.Errorf("%q: %d ids after reading %d bytes", unit, len(got.IDs), read)
		}
	}
}

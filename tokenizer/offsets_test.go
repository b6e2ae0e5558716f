package tokenizer

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon/internal/base/textfile"
)

// A spanCase is what Python makes of one or two texts; tools/reference/offset_cases.py writes it.
type spanCase struct {
	Texts     []string
	MaxLength int
	Overlap   *int
	Windows   [][]int // six numbers a token
	IDs       []int32 // in their place, if Python has no offsets
	Decoded   *string
}

func (c spanCase) encode(tok *Tokenizer, offsets bool) []Encoding {
	opts := EncodeOptions{MaxLength: c.MaxLength, Offsets: offsets}
	switch pair := len(c.Texts) == 2; {
	case pair && c.Overlap != nil:
		return must(tok.EncodePairWindows(c.Texts[0], c.Texts[1], *c.Overlap, opts))
	case pair:
		return []Encoding{must(tok.EncodePair(c.Texts[0], c.Texts[1], opts))}
	case c.Overlap != nil:
		return must(tok.EncodeWindows(c.Texts[0], *c.Overlap, opts))
	}
	return []Encoding{must(tok.Encode(c.Texts[0], opts))}
}

func (c spanCase) check(tok *Tokenizer) error {
	windows, plain := c.encode(tok, true), c.encode(tok, false)
	if len(windows) != max(1, len(c.Windows)) || len(plain) != len(windows) {
		return fmt.Errorf("%d and %d windows, want %d", len(windows), len(plain), len(c.Windows))
	}
	for w, e := range windows {
		if !slices.Equal(e.IDs, plain[w].IDs) || plain[w].Spans != nil {
			return errors.New("asking for offsets changed the ids")
		}
		if c.IDs != nil {
			if !slices.Equal(e.IDs, c.IDs) {
				return fmt.Errorf("got %v, want %v", e.IDs, c.IDs)
			}
			continue
		}
		want := slices.Collect(slices.Chunk(c.Windows[w], 6))
		for i, s := range e.Spans[:min(len(e.Spans), len(want))] {
			if got := []int{int(e.IDs[i]), int(e.TypeIDs[i]), s.Start, s.End, s.Word, s.Sequence}; !slices.Equal(got, want[i]) {
				return fmt.Errorf("window %d, token %d: got %v, want %v", w, i, got, want[i])
			}
		}
		if len(e.Spans) != len(want) {
			return fmt.Errorf("window %d has %d tokens, want %d", w, len(e.Spans), len(want))
		}
	}
	if got := must(tok.Decode(plain[0].IDs, DecodeOptions{})); c.Decoded != nil && got != *c.Decoded {
		return fmt.Errorf("decoded as %+q, want %+q", got, *c.Decoded)
	}
	return nil
}

func checkSpans(t *testing.T, folder string) {
	paths := must(filepath.Glob(filepath.Join(folder, "*.spans.json")))
	if len(paths) == 0 {
		t.Fatal("no cases in", folder)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".spans.json"), func(t *testing.T) {
			var s struct {
				Tokenizer string
				Cases     []spanCase
			}
			must(0, textfile.ReadJSON(path, &s))
			load := LoadFolder
			if strings.HasSuffix(s.Tokenizer, ".json") {
				load = func(path string, _ LoadOptions) (*Tokenizer, error) { return Load(path) }
			}
			tok, err := load(filepath.Join(folder, s.Tokenizer), LoadOptions{})
			if err != nil || len(s.Cases) == 0 {
				t.Fatalf("%d cases: %v", len(s.Cases), err)
			}
			var failures []string
			for _, c := range s.Cases {
				if err := c.check(tok); err != nil {
					failures = append(failures, fmt.Sprintf("%+q: %v", c.Texts, err))
				}
			}
			if failures != nil {
				shortest := slices.MinFunc(failures, func(a, b string) int { return len(a) - len(b) })
				t.Errorf("%d of %d differ, such as %s", len(failures), len(s.Cases), shortest)
			}
		})
	}
}

func TestSpansMatchPython(t *testing.T) { checkSpans(t, "testdata/spans") }

func TestSpansOfInvalidUTF8(t *testing.T) {
	const text = "a\xff\xe4\xb8 b"
	var got []string
	for _, s := range must(must(Load("testdata/gpt2.json")).Encode(text, EncodeOptions{Offsets: true})).Spans {
		got = append(got, text[s.Start:s.End])
	}
	if joined := strings.Join(slices.Compact(got), ""); strings.ReplaceAll(joined, " ", "") != "a\xff\xe4\xb8b" {
		t.Errorf("the tokens cover %q", got)
	}
}

func TestWindowsThatCannotAdvance(t *testing.T) {
	tok, long := must(Load("testdata/uncased.json")), strings.Repeat("cat ", 20)
	for _, c := range []struct {
		first   string
		overlap int
		want    string
	}{{long, 0, "first text has 20 tokens"}, {"the", 6, "overlap by 6"}, {"the", -1, "negative"}} {
		_, err := tok.EncodePairWindows(c.first, long, c.overlap, EncodeOptions{MaxLength: 10})
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
	if _, err := tok.EncodeWindows(long, 8, EncodeOptions{MaxLength: 10}); err == nil {
		t.Error("an overlap as long as the window was accepted")
	}
}

func TestBatches(t *testing.T) {
	tok, opts := must(Load("testdata/uncased.json")), EncodeOptions{MaxLength: 12, Offsets: true}
	var texts []string
	var pairs [][2]string
	for i := range 50 {
		texts = append(texts, strings.Repeat("cat ", i%13))
		pairs = append(pairs, [2]string{texts[i], texts[i/2]})
	}
	singles, doubles := must(tok.EncodeBatch(t.Context(), texts, opts)), must(tok.EncodePairBatch(t.Context(), pairs, opts))
	for i, pair := range pairs {
		want := []Encoding{must(tok.Encode(texts[i], opts)), must(tok.EncodePair(pair[0], pair[1], opts))}
		if !reflect.DeepEqual([]Encoding{singles[i], doubles[i]}, want) {
			t.Errorf("text %d differs in a batch", i)
		}
	}
	if _, err := tok.EncodeBatch(t.Context(), texts, EncodeOptions{MaxLength: 1}); err == nil {
		t.Error("a maximum length of 1 was accepted")
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := tok.EncodeBatch(ctx, texts, opts); !errors.Is(err, context.Canceled) {
		t.Errorf("after cancelling: got %v", err)
	}
}

func TestPatternPastItsTimeLimit(t *testing.T) {
	t.Parallel()
	split := `{"type":"Split","behavior":"Isolated","pattern":{"Regex":"(a|aa)+\\1(?=[bc])"}}`
	tok := must(Parse([]byte("{" + wordPieceWith(`{"?":0}`) + `,"pre_tokenizer":` + split + "}")))
	_, err := tok.Encode(strings.Repeat("a", 200)+" b", EncodeOptions{})
	if err == nil || !strings.Contains(err.Error(), "limit of time") {
		t.Errorf("got %v", err)
	}
}

package tokenizer

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// fuzzedFiles are each a folder of testdata/spans and the file that is changed in it.
var fuzzedFiles = [][2]string{
	{"mpnet", "vocab.txt"}, {"roberta", "vocab.json"}, {"clip", "vocab.json"}, {"clip", "merges.txt"},
	{"xlm-roberta", "sentencepiece.bpe.model"}, {"deberta", "spm.model"},
	{"llama", "tokenizer.model"}, {"mistral", "tokenizer.model"},
}

// The other things that data may be.
var asTokenizerJSON, asPattern = len(fuzzedFiles), len(fuzzedFiles) + 1

// A file or a pattern must be refused, or else encode any text.
func FuzzReaders(f *testing.F) {
	const sample = " The\xad ﬁne aB 1234\nfox\u0301 <mask>\xff 中"
	for i, file := range fuzzedFiles {
		f.Add(i, must(os.ReadFile(filepath.Join("testdata/spans", file[0]+"-folder", file[1]))), sample)
	}
	for _, path := range must(filepath.Glob("testdata/*.cases.json")) {
		var text strings.Builder
		for _, c := range readSuite(path).Cases {
			text.WriteString(c.Text)
		}
		f.Add(asTokenizerJSON, must(os.ReadFile(strings.Replace(path, ".cases", "", 1))), strings.Repeat(text.String(), 20))
	}
	for _, source := range []string{`(?<=a)(?=B)|\b`, `\p{N}{1,3}+|[^\s[a-c]]++`, `^[\w&&[^e]]{,2}|e*`} {
		f.Add(asPattern, []byte(source), sample)
	}
	f.Fuzz(func(t *testing.T, reader int, data []byte, text string) {
		if tok, err := loadFuzzed(t, int(uint(reader)%uint(asPattern+1)), data); err == nil {
			checkEncoding(t, tok, text)
		}
	})
}

func loadFuzzed(t *testing.T, reader int, data []byte) (*Tokenizer, error) {
	switch reader {
	case asTokenizerJSON:
		return Parse(data)
	case asPattern:
		return Parse(fmt.Appendf(nil, `{%s,"normalizer":%s,"pre_tokenizer":%s}`, wordPieceWith(`{"?":0}`),
			asJSON(replacePart(string(data), "x")), asJSON(splitPart(string(data), "MergedWithNext", false))))
	}
	file := fuzzedFiles[reader]
	return LoadFolder(editedFolder(t, file[0], file[1], writing(string(data))), LoadOptions{})
}

// checkEncoding requires any text to encode within the limit, chunked or not.
func checkEncoding(t *testing.T, tok *Tokenizer, text string) {
	if got, _ := tok.EncodePair(text, text, EncodeOptions{MaxLength: 9}); len(got.IDs) > 9 {
		t.Errorf("%d ids with a limit of 9", len(got.IDs))
	}
	checkOffsets(t, tok, text)
	chunked, err := tok.Encode(text, EncodeOptions{})
	if err != nil {
		return // a pattern passed its time limit
	}
	tok.chunker = chunker{}
	if whole := must(tok.Encode(text, EncodeOptions{})); !slices.Equal(chunked.IDs, whole.IDs) {
		t.Error("chunking changed the ids")
	}
	if decoded, err := tok.Decode(chunked.IDs, DecodeOptions{}); err == nil && streamed(tok, chunked.IDs, false) != decoded {
		t.Error("streaming changed the text")
	}
}

// checkOffsets requires the same ids with offsets as without, and spans that lie in the text.
func checkOffsets(t *testing.T, tok *Tokenizer, text string) {
	plain, plainErr := tok.Encode(text, EncodeOptions{})
	located, err := tok.Encode(text, EncodeOptions{Offsets: true})
	if plainErr != nil || err != nil {
		return // a pattern passed its time limit
	}
	if !slices.Equal(plain.IDs, located.IDs) || len(located.Spans) != len(plain.IDs) {
		t.Fatal("asking for offsets changed the ids")
	}
	for _, s := range located.Spans {
		if s.Start < 0 || s.Start > s.End || s.End > len(text) {
			t.Fatalf("%+v in a text of %d bytes", s, len(text))
		}
	}
}

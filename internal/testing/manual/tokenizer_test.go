package manual_test

import (
	"fmt"
	"testing"

	"github.com/tenon-ml/tenon/tokenizer"
)

func TestOffsetsAndWindows(t *testing.T) {
	inFolderWith(t, map[string]string{"model/tokenizer.json": "tokenizer/testdata/uncased.json"})
	ctx := t.Context()
	tok, err := tokenizer.LoadFolder("model", tokenizer.LoadOptions{})
	check(err)
	text := "Café, playing"
	encoding, err := tok.Encode(text, tokenizer.EncodeOptions{Offsets: true})
	check(err)
	span := encoding.Spans[1]           // the token after [CLS], which is "cafe"
	source := text[span.Start:span.End] // "Café"
	expect(t, source, "Café")

	question, passage := "the cat", text
	opts := tokenizer.EncodeOptions{MaxLength: 384, Offsets: true}
	batch, err := tok.EncodeBatch(ctx, []string{"A fox.", "A dog."}, opts) // in parallel
	check(err)
	windows, err := tok.EncodePairWindows(question, passage, 128, opts) // neighbours share 128 tokens
	check(err)
	expect(t, fmt.Sprint(len(batch), len(windows)), "2 1")
}

package seq2seq

import (
	"strings"
	"unicode/utf8"

	"github.com/tenon-ml/tenon/models/internal/pretrained"
)

// closesSpaces reports whether transformers would clean up the spaces of a model's output. It never does for BPE.
func closesSpaces(folder pretrained.Folder, kind string) (bool, error) {
	var c struct {
		Clean bool `json:"clean_up_tokenization_spaces"`
	}
	err := folder.OptionalJSON("tokenizer_config.json", &c)
	return c.Clean && kind != "bart", err
}

// A spaceCloser removes the spaces before punctuation and contractions from a text that comes in pieces.
type spaceCloser struct{ held string }

// closedReach is the most bytes that can follow a space in what closeSpaces finds.
const closedReach = 3

// add returns the text that no later piece can change.
func (c *spaceCloser) add(piece string) string {
	c.held += piece
	for end := len(c.held); end >= closedReach; end-- {
		whole := end == len(c.held) || utf8.RuneStart(c.held[end])
		if whole && !strings.Contains(c.held[end-closedReach:end], " ") {
			settled := c.held[:end]
			c.held = c.held[end:]
			return closeSpaces(settled)
		}
	}
	return ""
}

func closeSpaces(text string) string {
	for _, spaced := range []string{" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're"} {
		text = strings.ReplaceAll(text, spaced, strings.TrimSpace(spaced))
	}
	return text
}

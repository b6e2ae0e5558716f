// Package textfile reads text as editors and shells save it: UTF-8, or UTF-16
// that starts with its byte order mark, with any line ending. Anything else is
// an error that gives the line.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Each of these follows the number of a line.
var (
	errZeroByte = errors.New("holds a zero byte: save the text as UTF-8, or as UTF-16 with a byte order mark")
	errNotUTF8  = errors.New("is not UTF-8: convert the text, as with iconv -f cp1252 -t utf-8")
	errHalfChar = errors.New("holds half of a UTF-16 character: the text is cut off or damaged")
)

func onLine(number int, err error) error { return fmt.Errorf("line %d %w", number, err) }

// newDecoder drops a byte order mark and converts UTF-16. Other bytes pass unchanged, for [check] to judge.
func newDecoder() transform.Transformer { return lossless{unicode.BOMOverride(transform.Nop)} }

// lossless fails where its decoder would put U+FFFD for half of a UTF-16 character.
type lossless struct{ transform.Transformer }

func (l lossless) Transform(dst, src []byte, atEOF bool) (nDst, nSrc int, err error) {
	nDst, nSrc, err = l.Transformer.Transform(dst, src, atEOF)
	read, written := src[:nSrc], dst[:nDst]
	replacement := []byte("\ufffd")
	added := bytes.Count(written, replacement)
	if added == 0 || bytes.HasSuffix(read, written) {
		return nDst, nSrc, err
	}
	// The text may hold U+FFFD itself, as vocabularies do.
	for unit := range slices.Chunk(read, 2) {
		if string(unit) == "\xfd\xff" || string(unit) == "\xff\xfd" {
			added--
		}
	}
	if added > 0 {
		return bytes.Index(written, replacement), nSrc, errHalfChar
	}
	return nDst, nSrc, err
}

// check refuses decoded bytes that are not text.
func check(text []byte) error {
	switch {
	case bytes.IndexByte(text, 0) >= 0:
		return errZeroByte
	case !utf8.Valid(text):
		return errNotUTF8
	}
	return nil
}

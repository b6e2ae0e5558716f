package tokenizer

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// normalForm is a Unicode normal form. It asks package norm about single
// characters only: on whole texts norm inserts U+034F into long runs of marks,
// and rewrites characters newer than the Python library's tables.
type normalForm struct {
	decomposition norm.Form
	composes      bool
}

var (
	nfd  = normalForm{norm.NFD, false}
	nfc  = normalForm{norm.NFD, true}
	nfkd = normalForm{norm.NFKD, false}
	nfkc = normalForm{norm.NFKD, true}
)

// classedRune is a character with its canonical combining class.
type classedRune struct {
	r      rune
	class  uint8
	growth int8 // as in an edit
}

func (f normalForm) step() normalizerStep { return normalizerStep{f.apply, f.align} }

func (f normalForm) normalize(text string) []classedRune {
	runes := f.decompose(text)
	orderMarks(runes)
	if f.composes {
		return compose(runes)
	}
	return runes
}

func (f normalForm) align(a aligned) aligned {
	if isASCII(a.text) {
		return a
	}
	runes := f.normalize(a.text)
	edits := make([]edit, len(runes))
	for i, c := range runes {
		edits[i] = edit{c.r, int32(c.growth)}
	}
	return a.edited(edits)
}

func (f normalForm) apply(text string) string {
	if isASCII(text) {
		return text
	}
	runes := f.normalize(text)
	var out strings.Builder
	out.Grow(len(text))
	for _, c := range runes {
		out.WriteRune(c.r)
	}
	return out.String()
}

func (f normalForm) decompose(text string) []classedRune {
	runes := make([]classedRune, 0, utf8.RuneCountInString(text))
	var hangul []byte
	for i, r := range text {
		if r < utf8.RuneSelf || !normalizingRunes.has(r) {
			runes = append(runes, classedRune{r: r})
			continue
		}
		char := text[i : i+utf8.RuneLen(r)]
		properties := f.decomposition.PropertiesString(char)
		parts := properties.Decomposition()
		if '\uac00' <= r && r <= '\ud7a3' { // computed, so not in norm's table
			hangul = f.decomposition.AppendString(hangul[:0], char)
			parts = hangul
		}
		if len(parts) == 0 {
			runes = append(runes, classedRune{r: r, class: properties.CCC()})
		}
		for growth := int8(0); len(parts) > 0; growth = 1 {
			part, size := utf8.DecodeRune(parts)
			runes = append(runes, classedRune{part, norm.NFD.Properties(parts).CCC(), growth})
			parts = parts[size:]
		}
	}
	return runes
}

// orderMarks sorts each run of combining marks by class.
func orderMarks(runes []classedRune) {
	for start := 0; start < len(runes); start++ {
		end := start
		for end < len(runes) && runes[end].class != 0 {
			end++
		}
		if end-start > 1 {
			slices.SortStableFunc(runes[start:end], func(a, b classedRune) int { return cmp.Compare(a.class, b.class) })
		}
		start = end
	}
}

// compose joins each character to the last base before it, in place, unless a
// mark of the same class lies between them.
func compose(runes []classedRune) []classedRune {
	out, base := runes[:0], -1
	for _, c := range runes {
		if last := len(out) - 1; base >= 0 && (last == base || out[last].class < c.class) {
			if joined, ok := composePair(out[base].r, c.r); ok {
				out[base].r = joined
				out[base].growth += c.growth - 1
				continue
			}
		}
		if c.class == 0 {
			base = len(out)
		}
		out = append(out, c)
	}
	return out
}

func composePair(base, next rune) (rune, bool) {
	if next < utf8.RuneSelf || norm.NFC.PropertiesString(string(next)).BoundaryBefore() {
		return 0, false
	}
	pair := string([]rune{base, next})
	composed := norm.NFC.String(pair)
	joined, size := utf8.DecodeRuneInString(composed)
	return joined, size == len(composed) && normalizingRunes.has(joined)
}

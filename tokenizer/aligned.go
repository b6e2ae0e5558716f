package tokenizer

import (
	"strings"
	"unicode/utf8"
)

// An origin is the bytes of the original text that a character came from.
type origin struct{ start, end int32 }

// aligned is text with the origin of each of its bytes.
type aligned struct {
	text    string
	origins []origin
}

// newAligned starts from original text that lies at an offset, and mends it as validUTF8 does.
func newAligned(text string, offset int) aligned {
	b := newAlignedBuilder(len(text))
	for start := 0; start < len(text); {
		r, size := firstRune(text[start:])
		b.addRune(r, origin{int32(offset + start), int32(offset + start + size)})
		start += size
	}
	return b.result()
}

func (a aligned) slice(start, end int) aligned {
	return aligned{a.text[start:end], a.origins[start:end]}
}

// extent returns the origin of the bytes from start to end, of which there is at least one.
func (a aligned) extent(start, end int) origin {
	last := len(a.origins) - 1
	from, to := a.origins[min(start, last)].start, a.origins[min(end-1, last)].end
	return origin{from, max(from, to)}
}

// before returns the origin of what is inserted at an offset: that of the character before it.
func (a aligned) before(offset int) origin {
	if offset == 0 {
		return origin{a.origins[0].start, a.origins[0].start}
	}
	return a.origins[offset-1]
}

// prepend gives prefix the origin of the first character.
func (a aligned) prepend(prefix string) aligned {
	if a.text == "" {
		return a
	}
	b := newAlignedBuilder(len(prefix) + len(a.text))
	b.add(prefix, a.origins[0])
	b.addAligned(a)
	return b.result()
}

// mapCharacters applies a rewrite that treats each character alone.
func (a aligned) mapCharacters(rewrite func(string) string) aligned {
	if rewritten := rewrite(a.text); rewritten == a.text || len(rewritten) == len(a.text) && isASCII(a.text) {
		return aligned{rewritten, a.origins}
	}
	b := newAlignedBuilder(len(a.text))
	for i, r := range a.text {
		b.add(rewrite(a.text[i:i+utf8.RuneLen(r)]), a.origins[i])
	}
	return b.result()
}

// An edit is a character of rewritten text. It replaces the next old character if its
// growth is 0, is inserted if that is 1, and replaces 1+n old characters if that is -n.
type edit struct {
	r      rune
	growth int32
}

// edited follows Python in giving a character the origin of the first that it replaces.
func (a aligned) edited(edits []edit) aligned {
	b := newAlignedBuilder(len(a.text))
	offset := 0
	for _, e := range edits {
		if e.growth > 0 || offset == len(a.text) {
			b.addRune(e.r, a.before(offset))
			continue
		}
		b.addRune(e.r, a.origins[offset])
		for range 1 - e.growth {
			_, size := utf8.DecodeRuneInString(a.text[offset:])
			offset += size
		}
	}
	return b.result()
}

type alignedBuilder struct {
	text    strings.Builder
	origins []origin
}

func newAlignedBuilder(size int) *alignedBuilder {
	b := &alignedBuilder{origins: make([]origin, 0, size)}
	b.text.Grow(size)
	return b
}

func (b *alignedBuilder) add(text string, from origin) {
	b.text.WriteString(text)
	b.extend(from)
}

func (b *alignedBuilder) addRune(r rune, from origin) {
	b.text.WriteRune(r)
	b.extend(from)
}

func (b *alignedBuilder) extend(from origin) {
	for len(b.origins) < b.text.Len() {
		b.origins = append(b.origins, from)
	}
}

func (b *alignedBuilder) addAligned(a aligned) {
	b.text.WriteString(a.text)
	b.origins = append(b.origins, a.origins...)
}

func (b *alignedBuilder) result() aligned { return aligned{b.text.String(), b.origins} }

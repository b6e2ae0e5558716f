package tokenizer

import (
	"encoding/binary"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

// charsMap is SentencePiece's table of replacements: a double-array trie
// whose leaves are offsets into replacements, each of which ends with a NUL.
type charsMap struct {
	units        []trieUnit
	replacements string
	kept         [256]bool // the ASCII characters that no rule changes alone
}

type trieUnit uint32

func (u trieUnit) label() uint32  { return uint32(u) & (1<<31 | 0xff) }
func (u trieUnit) offset() uint32 { return uint32(u>>10) << (u >> 9 & 1 * 8) }
func (u trieUnit) hasLeaf() bool  { return u>>8&1 != 0 }
func (u trieUnit) value() uint32  { return uint32(u) &^ (1 << 31) }

func newCharsMap(p part) (*charsMap, error) {
	var spec struct {
		Data []byte `json:"precompiled_charsmap"`
	}
	if err := p.settings(&spec); err != nil {
		return nil, err
	}
	errDamaged := errors.New("normalizer: precompiled_charsmap is missing or damaged")
	if len(spec.Data) < 4 {
		return nil, errDamaged
	}
	size, data := binary.LittleEndian.Uint32(spec.Data), spec.Data[4:]
	if size == 0 || size%4 != 0 || uint64(size) > uint64(len(data)) || !utf8.Valid(data[size:]) {
		return nil, errDamaged
	}
	m := &charsMap{units: make([]trieUnit, size/4), replacements: string(data[size:])}
	for i := range m.units {
		m.units[i] = trieUnit(binary.LittleEndian.Uint32(data[4*i:]))
	}
	if !m.leavesAreSound() {
		return nil, errDamaged
	}
	for b := range byte(utf8.RuneSelf) {
		_, changed := m.shortestMatch(string(rune(b)))
		m.kept[b] = !changed && b != '\r' // which makes a grapheme with a line feed
	}
	return m, nil
}

// leavesAreSound reports whether every leaf points at the start of a character.
func (m *charsMap) leavesAreSound() bool {
	for node, unit := range m.units {
		if unit.label() > 0xff || !unit.hasLeaf() {
			continue
		}
		start := int(m.unit(uint32(node) ^ unit.offset()).value())
		if start >= len(m.replacements) || !utf8.RuneStart(m.replacements[start]) {
			return false
		}
	}
	return true
}

func (m *charsMap) apply(text string) string {
	var out strings.Builder
	out.Grow(len(text))
	for text != "" {
		plain := 0
		for plain+1 < len(text) && m.kept[text[plain]] && text[plain+1] < utf8.RuneSelf {
			plain++
		}
		out.WriteString(text[:plain])
		text = text[plain:]
		grapheme := firstGrapheme(text)
		text = text[len(grapheme):]
		if replacement, ok := m.wholeMatch(grapheme); ok {
			out.WriteString(replacement)
			continue
		}
		for i, r := range grapheme {
			replacement, _ := m.shortestMatch(grapheme[i : i+utf8.RuneLen(r)])
			out.WriteString(replacement)
		}
	}
	return out.String()
}

func (m *charsMap) align(a aligned) aligned {
	edits := make([]edit, 0, len(a.text))
	for text := a.text; text != ""; {
		grapheme := firstGrapheme(text)
		text = text[len(grapheme):]
		if replacement, ok := m.wholeMatch(grapheme); ok {
			edits = appendReplacement(edits, utf8.RuneCountInString(grapheme), replacement)
			continue
		}
		for i, r := range grapheme {
			replacement, _ := m.shortestMatch(grapheme[i : i+utf8.RuneLen(r)])
			edits = appendReplacement(edits, 1, replacement)
		}
	}
	return a.edited(edits)
}

// appendReplacement pairs new characters with old ones in order. The last edit takes in any old
// ones that are left over. As in Python, nothing accounts for those deleted before the first edit.
func appendReplacement(edits []edit, old int, replacement string) []edit {
	for _, r := range replacement {
		if old == 0 {
			edits = append(edits, edit{r, 1})
			continue
		}
		edits = append(edits, edit{r, 0})
		old--
	}
	if len(edits) > 0 {
		edits[len(edits)-1].growth -= int32(old)
	}
	return edits
}

// wholeMatch follows the Python library rather than SentencePiece: a grapheme of under six bytes is
// replaced whole if any rule matches its start, and any other a character at a time.
func (m *charsMap) wholeMatch(grapheme string) (string, bool) {
	if len(grapheme) >= 6 {
		return "", false
	}
	return m.shortestMatch(grapheme)
}

func firstGrapheme(text string) string {
	if len(text) > 1 && text[0] != '\r' && text[0]|text[1] < utf8.RuneSelf {
		return text[:1]
	}
	grapheme, _, _, _ := uniseg.FirstGraphemeClusterInString(text, -1)
	return grapheme
}

// shortestMatch returns the replacement for the shortest prefix of key that has one, or else key.
func (m *charsMap) shortestMatch(key string) (string, bool) {
	node := m.units[0].offset()
	for i := 0; i < len(key) && key[i] != 0; i++ {
		node ^= uint32(key[i])
		unit := m.unit(node)
		if unit.label() != uint32(key[i]) {
			break
		}
		node ^= unit.offset()
		if unit.hasLeaf() {
			replacement, _, _ := strings.Cut(m.replacements[m.unit(node).value():], "\x00")
			return replacement, true
		}
	}
	return key, false
}

func (m *charsMap) unit(node uint32) trieUnit {
	if uint64(node) >= uint64(len(m.units)) {
		return 0
	}
	return m.units[node]
}

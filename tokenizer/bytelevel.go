package tokenizer

import (
	"strings"
	"unicode/utf8"
)

// byteRunes gives each byte a visible character: its own in Latin-1, or else the next from U+0100.
// runeBytes is the way back, with -1 for a character that stands for no byte.
var byteRunes, runeBytes = func() (runes [256]rune, bytes [0x144]int16) {
	for r := range bytes {
		bytes[r] = -1
	}
	spare := rune(0x100)
	for b := range rune(256) {
		runes[b] = b
		if b <= ' ' || 0x7f <= b && b <= 0xa0 || b == 0xad {
			runes[b] = spare
			spare++
		}
		bytes[runes[b]] = int16(b)
	}
	return runes, bytes
}()

// byteLevel spells each word with one character for each of its bytes.
type byteLevel struct {
	keepsSpace
	AddPrefixSpace bool `json:"add_prefix_space"`
	UseRegex       bool `json:"use_regex"`
}

func (b *byteLevel) split(text string, onWord wordFunc) bool {
	if b.AddPrefixSpace && !strings.HasPrefix(text, " ") {
		text = " " + text
	}
	for text != "" {
		n := b.wordLen(text)
		if !onWord(spellBytes(text[:n]), 0) {
			return false
		}
		text = text[n:]
	}
	return true
}

func (b *byteLevel) align(a aligned, onWord func(aligned) bool) bool {
	if b.AddPrefixSpace && !strings.HasPrefix(a.text, " ") {
		a = a.prepend(" ")
	}
	for a.text != "" {
		n := b.wordLen(a.text)
		word := newAlignedBuilder(2 * n)
		for i := range n {
			word.addRune(byteRunes[a.text[i]], a.origins[i])
		}
		if !onWord(word.result()) {
			return false
		}
		a = a.slice(n, len(a.text))
	}
	return true
}

func (b *byteLevel) wordLen(text string) int {
	if b.UseRegex {
		return scanGPT2(text)
	}
	return len(text)
}

func spellBytes(word string) string {
	var scratch [64]byte
	spelled := scratch[:0]
	for i := range len(word) {
		spelled = utf8.AppendRune(spelled, byteRunes[word[i]])
	}
	if len(spelled) == len(word) {
		return word
	}
	return string(spelled)
}

// appendSpelledBytes undoes spellBytes. A token with any other character stands for itself.
func appendSpelledBytes(bytes []byte, token string) []byte {
	start := len(bytes)
	for _, r := range token {
		if int(r) >= len(runeBytes) || runeBytes[r] < 0 {
			return append(bytes[:start], token...)
		}
		bytes = append(bytes, byte(runeBytes[r]))
	}
	return bytes
}

// startByteLevel holds back the bytes of an unfinished character.
func startByteLevel() decodeStep {
	var held []byte
	return func(tokens []string, flush bool) []string {
		for _, token := range tokens {
			held = appendSpelledBytes(held, token)
		}
		ready := len(held)
		for i := max(0, len(held)-utf8.UTFMax+1); !flush && i < ready; i++ {
			if !utf8.FullRune(held[i:]) {
				ready = i
			}
		}
		text := validUTF8(string(held[:ready]))
		held = append(held[:0], held[ready:]...)
		return append(tokens[:0], text)
	}
}

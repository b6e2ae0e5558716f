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

func (b *byteLevel) split(text string, onWord func(string) bool) bool {
	if b.AddPrefixSpace && !strings.HasPrefix(text, " ") {
		text = " " + text
	}
	for text != "" {
		n := len(text)
		if b.UseRegex {
			n = scanGPT2(text)
		}
		if !onWord(spellBytes(text[:n])) {
			return false
		}
		text = text[n:]
	}
	return true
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

package tokenizer

import "strings"

// TokenBytes returns the bytes that a token adds to a decoded text, as its first token and as a later one.
// They differ where the decoder drops a leading space, and may hold part of a character.
// ok is false for a special token, and for an id that has no token.
func (t *Tokenizer) TokenBytes(id int32) (first, later string, ok bool) {
	token, ok := t.Token(id)
	if !ok || t.added.special[token] {
		return "", "", false
	}
	s := t.NewStream(DecodeOptions{})
	first = s.run([]string{token}, true)
	if !strings.Contains(first, "\ufffd") || strings.Contains(token, "\ufffd") {
		return first, s.run([]string{token}, true), true
	}
	// Only ByteFallback and ByteLevel make bytes that are no character.
	raw := appendSpelledBytes(nil, token)
	if b, ok := byteOfToken(token); ok {
		raw = []byte{b}
	}
	return string(raw), string(raw), true
}

package grammar

import (
	"encoding/json"
	"strings"
)

// A keyScanner reads valid JSON to find repeated keys, which the automaton could not do in few states.
// Barring one is never a dead end, since a key that the model chooses can always grow.
type keyScanner struct {
	place   scanPlace
	key     []byte
	seen    map[objectKey]bool
	pending []objectKey // those of the token being read
}

// A scanPlace is a value, so that a token can be tried on a copy.
type scanPlace struct {
	open                        *container
	objects                     int
	wantsKey, inString, escaped bool
}

type container struct {
	outer  *container
	object int // its number from 1, or 0 for an array
}

type objectKey struct {
	object int
	name   string
}

func (s *keyScanner) repeats(token string) bool {
	_, _, repeated := s.scan(token)
	return repeated
}

func (s *keyScanner) read(token string) {
	s.place, s.key, _ = s.scan(token)
	if s.seen == nil {
		s.seen = map[objectKey]bool{}
	}
	for _, key := range s.pending {
		s.seen[key] = true
	}
}

func (s *keyScanner) scan(token string) (p scanPlace, key []byte, repeated bool) {
	p, key = s.place, s.key
	s.pending = s.pending[:0]
	for _, b := range []byte(token) {
		switch {
		case p.inString && (p.escaped || b != '"'):
			p.escaped = !p.escaped && b == '\\'
			if p.wantsKey {
				key = append(key, b)
			}
		case p.inString:
			if p.wantsKey && !s.note(objectKey{p.open.object, unescape(string(key))}) {
				return p, nil, true
			}
			p.inString, p.wantsKey, key = false, false, nil
		case b == '"':
			p.inString = true
		case b == '{':
			p.objects++
			p.open, p.wantsKey = &container{p.open, p.objects}, true
		case b == '[':
			p.open = &container{outer: p.open}
		case b == '}' || b == ']':
			p.open, p.wantsKey = p.open.outer, false
		case b == ',':
			p.wantsKey = p.open.object != 0
		}
	}
	return p, key, false
}

// note reports whether key is new.
func (s *keyScanner) note(key objectKey) bool {
	for _, other := range s.pending {
		if other == key {
			return false
		}
	}
	s.pending = append(s.pending, key)
	return !s.seen[key]
}

func unescape(key string) string {
	if strings.Contains(key, `\`) {
		_ = json.Unmarshal([]byte(`"`+key+`"`), &key) // the automaton has checked it
	}
	return key
}

package grammar

import (
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A text is the strings of a DFA that have from min to max characters.
type text struct {
	*dfa
	min, max int32
	shortest [][]int32 // [n][s] is the length of the shortest way from s to the end that has at least n characters
	farthest int32     // the greatest of shortest[0], among states that can end
}

func newText(work *budget, d *dfa, minLength, maxLength int32) *text {
	t := &text{dfa: d, min: minLength, max: maxLength, shortest: [][]int32{d.distance}}
	for _, n := range d.distance {
		if n != unbounded {
			t.farthest = max(t.farthest, n)
		}
	}
	for n := range minLength {
		work.spend(objectCost)
		row := slices.Repeat([]int32{unbounded}, len(d.edges))
		for s, edges := range d.edges {
			work.spend(4 + len(edges))
			for _, e := range edges {
				if rest := t.shortest[n][e.to]; rest != unbounded {
					row[s] = min(row[s], rest+1)
				}
			}
		}
		t.shortest = append(t.shortest, row)
	}
	return t
}

// live reports whether a string can be completed from a state, after count characters.
func (t *text) live(state, count int32) bool {
	rest := t.shortest[max(0, t.min-count)][state]
	return rest != unbounded && rest <= t.max-count
}

func (t *text) matches(s string) bool {
	var state, count int32
	for _, r := range s {
		edges := t.overlapping(state, r, r)
		if len(edges) == 0 {
			return false
		}
		state = edges[0].to
		count++
	}
	return t.distance[state] == 0 && t.min <= count && count <= t.max
}

func (t thread) atEndOfText() bool {
	return (t.phase == starting || t.phase == betweenCharacters) &&
		t.node.text.distance[t.at] == 0 && t.count >= t.node.text.min
}

// canRead reports whether some character from lo to hi can come next.
func (t thread) canRead(lo, hi rune) bool {
	text := t.node.text
	for _, e := range text.overlapping(t.at, lo, hi) {
		if text.live(e.to, t.count+1) {
			return true
		}
	}
	return false
}

// canEscape is like canRead for the characters that \u may spell: not those of printable ASCII, which would
// only obscure the text, nor surrogates, since characters past U+FFFF are written as they are.
func (t thread) canEscape(lo, hi rune) bool {
	return t.canRead(lo, min(hi, ' '-1)) || t.canRead(max(lo, 0x7f), hi)
}

// past returns t after a character for which canRead holds.
func (t thread) past(r rune) thread {
	text := t.node.text
	t.at = text.overlapping(t.at, r, r)[0].to
	if text.max != unbounded || t.count < text.min {
		t.count++
	}
	t.phase, t.digits, t.partial = betweenCharacters, 0, 0
	return t
}

func (a *automaton) character(t thread, r rune) {
	if t.canRead(r, r) {
		a.keep(t.past(r))
	}
}

func (a *automaton) stepBare(t thread, b byte) {
	if t.atEndOfText() {
		for _, caller := range t.caller.threads {
			a.step(caller, b)
		}
	}
	a.stepUTF8(t, b)
}

const (
	escapeLetters = `"\/bfnrt`
	escapedBytes  = "\"\\/\b\f\n\r\t"
)

func (a *automaton) stepString(t thread, b byte) {
	switch {
	case t.phase == starting:
		a.keep(t.in(betweenCharacters))
	case t.phase == afterBackslash && b == 'u':
		t.phase, t.digits = inHex, 4
		if t.canEscape(0, 0xffff) {
			a.keep(t)
		}
	case t.phase == afterBackslash:
		if i := strings.IndexByte(escapeLetters, b); i >= 0 {
			a.character(t, rune(escapedBytes[i]))
		}
	case t.phase == inHex || t.phase == skipHex:
		a.stepHex(t, b)
	case t.phase == betweenCharacters && b == '"':
		if t.atEndOfText() {
			a.finish(t)
		}
	case t.phase == betweenCharacters && b == '\\':
		if t.canEscape(0, 0xffff) || strings.ContainsFunc(escapedBytes, func(r rune) bool { return t.canRead(r, r) }) {
			t.phase = afterBackslash
			a.keep(t)
		}
	case b >= ' ':
		a.stepUTF8(t, b)
	}
}

func (a *automaton) stepHex(t thread, b byte) {
	if !strings.Contains("0123456789abcdefABCDEF", string(rune(b))) {
		return
	}
	if t.phase == skipHex {
		a.skip(t)
		return
	}
	digit, _ := strconv.ParseUint(string(rune(b)), 16, 8)
	t.digits--
	t.partial |= rune(digit) << (4 * t.digits)
	lo, hi := t.partial, t.partial|(1<<(4*t.digits)-1)
	switch {
	case !t.canEscape(lo, hi):
	case lo < 0x7f && t.digits > 0: // not every ending is allowed
		a.keep(t)
	default:
		a.narrow(t, lo, hi, skipHex)
	}
}

// leastOfLength is the first character that takes a number of continuation bytes.
var leastOfLength = [...]rune{1: 0x80, 2: 0x800, 3: 0x10000}

func (a *automaton) stepUTF8(t thread, b byte) {
	const bitsPerByte = 6
	inCharacter := t.digits > 0
	if inCharacter == utf8.RuneStart(b) {
		return
	}
	var least rune // below which the encoding is overlong
	switch {
	case t.phase == skipUTF8:
		a.skip(t)
		return
	case inCharacter:
		if t.phase == afterLead {
			least = leastOfLength[t.digits]
		}
		t.phase = inUTF8
		t.digits--
		t.partial |= rune(b&0x3f) << (bitsPerByte * t.digits)
	case b < utf8.RuneSelf:
		a.character(t, rune(b))
		return
	case b < 0xf8:
		t.phase = afterLead
		t.digits = int8(bits.LeadingZeros8(^b) - 1)
		t.partial = rune(b&(0x3f>>t.digits)) << (bitsPerByte * t.digits)
		least = leastOfLength[t.digits]
	default:
		return
	}
	lo, hi := t.partial, t.partial|(1<<(bitsPerByte*t.digits)-1)
	switch {
	case !t.canRead(max(lo, least), hi):
	case lo < least:
		a.keep(t)
	default:
		a.narrow(t, lo, hi, skipUTF8)
	}
}

// narrow keeps t, whose character is from lo to hi. If those are all alike it forgets which, to save states.
func (a *automaton) narrow(t thread, lo, hi rune, skip phase) {
	if digits := t.digits; t.node.text.overlapping(t.at, lo, hi)[0].covers(lo, hi) {
		t = t.past(lo)
		if digits > 0 {
			t.phase, t.digits = skip, digits
		}
	}
	a.keep(t)
}

func (a *automaton) skip(t thread) {
	t.digits--
	if t.digits == 0 {
		t.phase = betweenCharacters
	}
	a.keep(t)
}

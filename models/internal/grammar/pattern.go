package grammar

import (
	"encoding/binary"
	"maps"
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"
)

type matchMode int

const (
	matchWhole matchMode = iota
	matchAnywhere
	matchNowhere
)

// compilePattern turns a regular expression in Go's syntax into a DFA, by subset construction.
func compilePattern(work *budget, pattern string, mode matchMode) *dfa {
	n := newNFA(work, parsePattern(work, pattern))
	type subset struct {
		pcs      string // four bytes each
		previous rune   // stands for all the characters that anchors treat alike
		found    bool
	}
	start := subset{pcs: pack([]uint32{uint32(n.Start)}), previous: -1}
	targets := make([]subset, len(n.examples))
	return explore(work, start, func(s subset, add func(lo, hi rune, to subset)) bool {
		if s.found {
			add(0, utf8.MaxRune, s)
			return mode == matchAnywhere
		}
		for class, r := range n.examples {
			pcs, found := n.advance(s.pcs, s.previous, r)
			if mode != matchWhole {
				pcs = append(pcs, uint32(n.Start))
			}
			targets[class] = subset{pcs: pack(pcs), previous: n.context(r)}
			if found && mode != matchWhole {
				targets[class] = subset{found: true}
			}
		}
		for i, class := range n.classes {
			add(n.bounds[i], n.bounds[i+1]-1, targets[class])
		}
		_, found := n.advance(s.pcs, s.previous, -1)
		return found != (mode == matchNowhere)
	})
}

func parsePattern(work *budget, pattern string) *syntax.Prog {
	re, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		refuse("%w", err)
	}
	size := expandedSize(re)
	if size > maxInstructions {
		refuse("too complex: with its repeats written out, a pattern passes the limit of %d parts", maxInstructions)
	}
	work.spend(objectCost * (size + len(pattern)))
	prog, err := syntax.Compile(re.Simplify())
	if err != nil {
		refuse("%w", err)
	}
	return prog
}

func checkPatternLength(pattern string) {
	if len(pattern) > maxPatternBytes {
		refuse("a pattern has %d bytes, and the limit is %d", len(pattern), maxPatternBytes)
	}
}

func expandedSize(re *syntax.Regexp) int {
	size := 1
	if re.Op == syntax.OpLiteral {
		size = len(re.Rune)
	}
	for _, sub := range re.Sub {
		size += expandedSize(sub)
	}
	if re.Op == syntax.OpRepeat {
		size *= max(re.Min, re.Max, 1)
	}
	return size
}

func pack(pcs []uint32) string {
	slices.Sort(pcs)
	packed := make([]byte, 0, 4*len(pcs))
	for _, pc := range slices.Compact(pcs) {
		packed = binary.LittleEndian.AppendUint32(packed, pc)
	}
	return string(packed)
}

// An nfa is a program with its alphabet cut into classes of characters that it treats alike.
type nfa struct {
	*syntax.Prog
	work        *budget
	looksAround bool   // it has anchors for words or lines
	bounds      []rune // where each range starts, and the last one ends
	classes     []int  // of each range
	examples    []rune // of each class

	visited    []int // the visit at which each instruction was last reached
	visit      int
	stack, out []uint32
}

func newNFA(work *budget, prog *syntax.Prog) *nfa {
	n := &nfa{Prog: prog, work: work, visited: make([]int, len(prog.Inst))}
	bounds := map[rune]bool{0: true, utf8.MaxRune + 1: true}
	cut := func(ranges ...rune) {
		work.spend(2 * len(ranges))
		for i, r := range ranges {
			bounds[r+rune(i%2)] = true
		}
	}
	var tests []*syntax.Inst
	seen := map[*rune]bool{} // the copies of a repeat share their characters
	for i := range prog.Inst {
		inst := &prog.Inst[i]
		const textAnchors = syntax.EmptyBeginText | syntax.EmptyEndText
		if inst.Op == syntax.InstEmptyWidth && syntax.EmptyOp(inst.Arg)&^textAnchors != 0 {
			n.looksAround = true
			cut('\n', '\n', '0', '9', 'A', 'Z', '_', '_', 'a', 'z')
		}
		if len(inst.Rune) == 0 || seen[&inst.Rune[0]] {
			continue
		}
		seen[&inst.Rune[0]] = true
		tests = append(tests, inst)
		cut(inst.Rune...)
		if r := inst.Rune[0]; len(inst.Rune) == 1 {
			cut(r, r)
			for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
				cut(other, other)
			}
		}
	}
	n.bounds = slices.Sorted(maps.Keys(bounds))
	classes := map[string]int{}
	for _, r := range n.bounds[:len(n.bounds)-1] {
		work.spend(2 * len(tests))
		signature := []byte{byte(n.context(r))}
		for i, inst := range tests {
			if inst.MatchRune(r) {
				signature = binary.AppendUvarint(signature, uint64(i))
			}
		}
		class, ok := classes[string(signature)]
		if !ok {
			class = len(classes)
			classes[string(signature)] = class
			n.examples = append(n.examples, r)
		}
		n.classes = append(n.classes, class)
	}
	return n
}

func (n *nfa) context(r rune) rune {
	switch {
	case n.looksAround && syntax.IsWordChar(r):
		return 'a'
	case n.looksAround && r == '\n':
		return '\n'
	}
	return ' '
}

// advance returns the instructions that follow r, which is -1 at the end, and whether a match ends before it.
func (n *nfa) advance(packed string, previous, r rune) (pcs []uint32, found bool) {
	n.work.spend(10 + len(packed))
	n.visit++
	n.out = n.out[:0]
	for ; packed != ""; packed = packed[4:] {
		n.stack = append(n.stack, binary.LittleEndian.Uint32([]byte(packed[:4])))
	}
	context := syntax.EmptyOpContext(previous, r)
	for len(n.stack) > 0 {
		pc := n.stack[len(n.stack)-1]
		n.stack = n.stack[:len(n.stack)-1]
		if n.visited[pc] == n.visit {
			continue
		}
		n.visited[pc] = n.visit
		n.work.spend(1)
		switch inst := &n.Inst[pc]; inst.Op {
		case syntax.InstFail:
		case syntax.InstMatch:
			found = true
		case syntax.InstAlt, syntax.InstAltMatch:
			n.stack = append(n.stack, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			n.stack = append(n.stack, inst.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^context == 0 {
				n.stack = append(n.stack, inst.Out)
			}
		default:
			if inst.MatchRune(r) {
				n.out = append(n.out, inst.Out)
			}
		}
	}
	return n.out, found
}

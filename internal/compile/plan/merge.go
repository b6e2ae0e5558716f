package plan

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/lists"
)

// merger joins an elementwise loop, the guest, to an earlier step whose result it reads element for
// element, the host. Together they are one pass with several stores, at the guest's place: a parameter
// and its moments, or a product and its activation where the gradient needs both.
type merger struct {
	*Plan
	writer, writes []int   // by buffer: the last step that writes it, and how many do
	readers        [][]int // by buffer, in rising order
}

func (p *Plan) mergeSteps() {
	m := merger{
		Plan: p, writer: make([]int, len(p.Buffers)), writes: make([]int, len(p.Buffers)),
		readers: make([][]int, len(p.Buffers)),
	}
	for i := range p.Steps {
		for _, b := range p.Steps[i].written() {
			m.writer[b] = i
			m.writes[b]++
		}
		for _, b := range p.Steps[i].read() {
			m.readers[b] = append(m.readers[b], i)
		}
	}
	for guest := range p.Steps {
		for m.findHost(guest) {
		}
	}
	p.Steps = slices.DeleteFunc(p.Steps, func(s Step) bool { return s.Node == nil })
}

func (s *Step) written() []int { return buffersOf(s.stores()) }

// read returns the buffers that the step uses and does not write.
func (s *Step) read() []int {
	written := s.written()
	return slices.DeleteFunc(buffersOf(s.accesses()), func(b int) bool { return slices.Contains(written, b) })
}

func (m *merger) writesAlone(s *Step) bool {
	return !slices.ContainsFunc(s.written(), func(b int) bool { return m.writes[b] > 1 })
}

// findHost reports whether it merged a step into guest.
func (m *merger) findHost(guest int) bool {
	g := &m.Steps[guest]
	indirect := func(a Access) bool { return len(a.Indirect) > 0 }
	if g.Loop == nil || g.Loop.Reduced > 0 || g.onlyMoves() || slices.ContainsFunc(g.Loop.Accesses, indirect) ||
		!m.writesAlone(g) {
		return false
	}
	for _, b := range g.read() {
		if m.writes[b] == 1 && m.canWait(m.writer[b], guest) && m.merge(m.writer[b], guest, b) {
			return true
		}
	}
	return false
}

// canWait reports whether host may be put off until guest's turn.
func (m *merger) canWait(host, guest int) bool {
	h := &m.Steps[host]
	if h.Call != nil || h.onlyMoves() || len(h.Fused)+len(m.Steps[guest].Fused) > mostFused || !m.writesAlone(h) {
		return false
	}
	for _, b := range h.written() {
		if len(m.readers[b]) > 0 && m.readers[b][0] < guest {
			return false
		}
	}
	// Inputs are overwritten last of all, and until then the host's operands would be kept in place of its result.
	overwrites := slices.ContainsFunc(m.Steps[guest].read(), func(b int) bool { return m.Buffers[b].Node.Writable() })
	operands := 0
	for _, b := range h.read() {
		operands += m.tempBytes(b) / 2
	}
	return !overwrites || operands < m.Buffers[h.written()[0]].Bytes
}

// merge fails if the two do not walk alike through the buffer that they share.
func (m *merger) merge(host, guest, shared int) bool {
	h, g := m.Steps[host], m.Steps[guest]
	l := h.elementLoop()
	accesses, ok := l.adopt(g.Loop, shared)
	if !ok {
		return false
	}
	for _, b := range h.read() {
		m.moveReader(b, host, guest)
	}
	l.append(g.Loop, accesses)
	for _, b := range h.written() {
		m.writer[b] = guest
		wasRead := len(m.readers[b]) > 0
		m.readers[b] = slices.DeleteFunc(m.readers[b], func(reader int) bool { return reader == guest })
		if wasRead && len(m.readers[b]) == 0 && m.Buffers[b].Role == Temp {
			l.dropStore(b)
			m.Buffers[b].Bytes = 0
		}
	}
	h.Node, h.Fused = g.Node, append(h.Fused, g.Fused...)
	m.Steps[host], m.Steps[guest] = Step{}, h
	return true
}

func (m *merger) moveReader(buffer, from, to int) {
	readers := m.readers[buffer]
	at, _ := slices.BinarySearch(readers, from)
	readers = slices.Delete(readers, at, at+1)
	if at, found := slices.BinarySearch(readers, to); !found {
		readers = lists.Insert(readers, at, to)
	}
	m.readers[buffer] = readers
}

package ops

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/onnx/internal/weights"
	"github.com/tenon-ml/tenon/onnx/internal/wire"
)

// The opsets of the default domain that can be loaded, and the limits on what functions expand to.
const (
	OldestOpset = 7
	NewestOpset = 29
	MostNodes   = 1 << 19
	MostDepth   = 64 // functions and subgraphs within each other
)

// loader turns a file's graphs into a Program's.
type loader struct {
	program      *Program
	store        *weights.Store
	folding      *evaluation // of the nodes whose inputs are constants
	functions    map[[3]string]*wire.Function
	unsupported  map[string]bool
	blocks       *channelBlocks
	firstProblem error
	nodes, depth int
}

// scope gives names their slots: those of a graph, or of one call of a function.
type scope struct {
	loader *loader
	graph  *graph
	outer  *scope // of the enclosing graph
	slots  map[string]int
	opsets wire.Opsets
	passed map[string]*wire.Attribute // to the function that this lies in
}

// load goes on after a node's problem, so as to find every operator that is not supported.
func (l *loader) load(m *wire.Model) (*scope, error) {
	for _, f := range m.Functions {
		l.functions[[3]string{f.Domain, f.Name, f.Overload}] = f
	}
	l.blocks = newChannelBlocks()
	var main *scope
	l.note(attempt(func() {
		l.expandedCount(m.Graph.Nodes, 0, map[*wire.Function]int{})
		main = (&scope{loader: l, opsets: m.Opsets}).newGraph(m.Graph)
		l.blocks.find()
	}))
	if len(l.unsupported) > 0 {
		names := strings.Join(slices.Sorted(maps.Keys(l.unsupported)), ", ")
		return nil, fmt.Errorf("%w: operators %s", errors.ErrUnsupported, names)
	}
	return main, l.firstProblem
}

func (l *loader) note(err error) {
	if l.firstProblem == nil {
		l.firstProblem = err
	}
}

func (s *scope) subgraph(source *wire.Graph) *graph { return s.newGraph(source).graph }

func (s *scope) newGraph(source *wire.Graph) *scope {
	l := s.loader
	g := &graph{id: len(l.program.graphs)}
	l.program.graphs = append(l.program.graphs, g)
	inner := &scope{loader: l, graph: g, outer: s, slots: map[string]int{}, opsets: s.opsets, passed: s.passed}
	l.spend(len(source.Initializers) + len(source.Inputs) + len(source.Outputs))
	for _, t := range source.Initializers {
		var constant *value
		l.note(attempt(func() { constant = l.constant(t) }))
		inner.slots[t.Name] = g.newSlot(constant)
		g.noteNarrow(inner.slots[t.Name], weights.NarrowType(t.Type))
	}
	for _, input := range source.Inputs {
		if _, hasDefault := inner.slots[input.Name]; !hasDefault {
			inner.slots[input.Name] = g.newSlot(nil)
			g.inputs = append(g.inputs, inner.slots[input.Name])
			g.noteNarrow(inner.slots[input.Name], weights.NarrowType(input.Type))
		}
	}
	inner.addNodes(source.Nodes)
	for _, output := range source.Outputs {
		g.outputs = append(g.outputs, inner.output(output.Name))
		g.declared = append(g.declared, declaredShape(output))
	}
	g.finish()
	return inner
}

// declaredShape fills in what a declaration leaves open with F32 and sizes of 0.
func declaredShape(info wire.ValueInfo) tenon.Shape {
	dt, err := weights.DType(info.Type)
	if err != nil {
		dt = tenon.F32
	}
	return tenon.NewShape(dt, mapped(info.Dims, func(d wire.Dim) int { return saturated(max(d.Size, 0)) })...)
}

// lookup finds a name here or in an enclosing graph, from which it is then captured.
func (s *scope) lookup(name string) (int, bool) {
	if slot, ok := s.slots[name]; ok || s.outer == nil {
		return slot, ok
	}
	outer, ok := s.outer.lookup(name)
	if !ok || outer == absent {
		return absent, ok
	}
	s.slots[name] = s.graph.newSlot(s.outer.graph.constants[outer])
	s.graph.noteNarrow(s.slots[name], s.outer.graph.narrow[outer])
	s.graph.captures = append(s.graph.captures, capture{outer, s.slots[name]})
	return s.slots[name], true
}

func (s *scope) input(name string) int {
	if name == "" {
		return absent
	}
	slot, ok := s.lookup(name)
	if !ok {
		s.loader.note(fmt.Errorf("the value %q is used before anything gives it", name))
		return absent
	}
	return slot
}

func (s *scope) output(name string) int {
	slot, ok := s.lookup(name)
	if !ok || slot == absent {
		fail("nothing gives the output %q", name)
	}
	return slot
}

func (s *scope) define(name string, slot int) {
	if _, taken := s.slots[name]; taken {
		s.loader.note(fmt.Errorf("the value %q is given twice", name))
	}
	s.slots[name] = slot
}

// spend also counts what expandedCount cannot see: graphs that are passed to functions.
func (l *loader) spend(nodes int) {
	l.nodes += nodes
	checkCount(l.nodes)
}

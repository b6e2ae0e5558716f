package ops

import (
	"strings"

	"github.com/tenon-ml/tenon/onnx/internal/wire"
)

// function returns the model's definition of a node's operator, unless it is built in.
func (l *loader) function(n *wire.Node) *wire.Function {
	if _, builtIn := operators[qualified(n.Domain, n.Op)]; builtIn {
		return nil
	}
	return l.functions[[3]string{n.Domain, n.Op, n.Overload}]
}

// expandedCount counts the nodes that these will become, and so refuses
// functions that double at each level before any work is done on them.
func (l *loader) expandedCount(nodes []*wire.Node, depth int, known map[*wire.Function]int) int {
	checkDepth(depth)
	count := len(nodes)
	for _, n := range nodes {
		if f := l.function(n); f != nil {
			if _, ok := known[f]; !ok {
				known[f] = l.expandedCount(f.Nodes, depth+1, known)
			}
			count += known[f]
		}
		for _, a := range n.Attributes {
			if a.Graph != nil {
				count += l.expandedCount(a.Graph.Nodes, depth+1, known)
			}
			checkCount(count)
		}
		checkCount(count)
	}
	return count
}

func checkCount(nodes int) {
	if nodes > MostNodes {
		fail("more than the limit of %d nodes, with functions expanded", MostNodes)
	}
}

func checkDepth(depth int) {
	if depth >= MostDepth {
		fail("functions and subgraphs nest deeper than the limit of %d", MostDepth)
	}
}

// attributesOf replaces references by what the enclosing function was passed.
func (s *scope) attributesOf(source *wire.Node) map[string]*wire.Attribute {
	found := make(map[string]*wire.Attribute, len(source.Attributes))
	for _, a := range source.Attributes {
		if strings.HasPrefix(a.Name, "__") {
			continue // ONNX leaves such names to tools, for their notes
		}
		if a.Reference == "" {
			found[a.Name] = a
		} else if passed := s.passed[a.Reference]; passed != nil {
			found[a.Name] = passed
		}
	}
	return found
}

func (s *scope) inline(f *wire.Function, source *wire.Node) {
	if len(source.Inputs) > len(f.Inputs) || len(source.Outputs) > len(f.Outputs) {
		fail("a call of the function %q has too many inputs or outputs", f.Name)
	}
	s.loader.spend((len(f.Inputs) + len(f.Defaults)) / 16)
	body := &scope{
		loader: s.loader, graph: s.graph, slots: map[string]int{},
		opsets: f.Opsets, passed: s.attributesOf(source),
	}
	for _, a := range f.Defaults {
		if body.passed[a.Name] == nil {
			body.passed[a.Name] = a
		}
	}
	for i, name := range f.Inputs {
		body.slots[name] = absent
		if i < len(source.Inputs) {
			body.slots[name] = s.input(source.Inputs[i])
		}
	}
	body.addNodes(f.Nodes)
	for i, name := range source.Outputs {
		if name != "" {
			s.define(name, body.output(f.Outputs[i]))
		}
	}
}

package ops

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon/onnx/internal/wire"
)

func (s *scope) addNodes(nodes []*wire.Node) {
	l := s.loader
	checkDepth(l.depth)
	l.depth++
	defer func() { l.depth-- }()
	l.spend(len(nodes))
	for _, source := range inOrder(nodes) {
		// A node with very long lists counts as several.
		l.spend((len(source.Inputs) + len(source.Outputs) + len(source.Attributes)) / 16)
		if f := l.function(source); f != nil {
			s.inline(f, source)
		} else {
			s.addNode(source)
		}
	}
}

func qualified(domain, op string) string {
	if domain == "" {
		return op
	}
	return domain + "." + op
}

// worksOnHost holds the operators that can take long in Go, and so wait for a context.
var worksOnHost = []string{"NonMaxSuppression", "RoiAlign", "Unique"}

func (s *scope) addNode(source *wire.Node) {
	l, g, op := s.loader, s.graph, qualified(source.Domain, source.Op)
	n := &node{op: op, name: source.Name, inputs: mapped(source.Inputs, s.input), fold: folders[op]}
	for _, name := range source.Outputs {
		slot := absent
		if name != "" {
			slot = g.newSlot(nil)
		}
		n.outputs = append(n.outputs, slot)
	}
	if row, ok := operators[op]; !ok {
		l.unsupported[strings.Trim(fmt.Sprintf("%q", op), `"`)] = true
	} else if err := attempt(func() { s.build(n, s.blockedOperator(n, source, row), source) }); err != nil {
		l.note(fmt.Errorf("%v: %w", n, err))
	}
	for i, name := range source.Outputs {
		if name != "" {
			s.define(name, n.outputs[i])
		}
	}
	g.nodes = append(g.nodes, n)
	n.neverConstant = n.neverConstant || slices.Contains(worksOnHost, op)
	isUnknown := func(slot int) bool { return slot != absent && g.constants[slot] == nil }
	if n.apply != nil && !n.neverConstant && !slices.ContainsFunc(n.inputs, isUnknown) {
		// A failure may lie in a branch that is never taken, so it waits until the node is reached.
		n.constant = (&frame{l.folding, g, g.constants}).apply(n) == nil
	}
}

// oldMeaningHolds admits an operator of an older opset if it has not changed since. Any attribute that
// it has lost since then is refused as unread.
func oldMeaningHolds(op string, opset int64) bool {
	changed := []string{"BatchNormalization", "Dropout", "GRU", "LSTM", "PRelu", "RNN", "Upsample"}
	return opset > 0 && !slices.Contains(changed, op)
}

func (s *scope) build(n *node, row operator, source *wire.Node) {
	// A writer may list, as empty, optional inputs that are newer than the operator's row.
	for len(n.inputs) > row.mostInputs && last(n.inputs) == absent {
		n.inputs = n.inputs[:len(n.inputs)-1]
	}
	opset, imported := s.opsets[source.Domain]
	switch {
	case source.Domain == "" && !imported:
		fail("no opset of the default domain is imported")
	case source.Domain == "" && (opset < OldestOpset && !oldMeaningHolds(n.op, opset) || opset > NewestOpset):
		fail("opset %d is not supported, only %d to %d", opset, OldestOpset, NewestOpset)
	case len(n.inputs) < row.leastInputs || len(n.inputs) > row.mostInputs:
		fail("it has %d inputs, but takes from %d to %d", len(n.inputs), row.leastInputs, row.mostInputs)
	}
	a := &attributes{opset: opset, node: n, scope: s, unread: s.attributesOf(source)}
	apply := row.build(a)
	a.followNarrow()
	if len(a.unread) > 0 {
		fail("the attributes %q are not supported at opset %d", slices.Sorted(maps.Keys(a.unread)), opset)
	}
	if slices.Contains(computedInF32, n.op) {
		apply = inF32(apply)
	}
	n.apply = apply
}

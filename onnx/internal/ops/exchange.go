package ops

import (
	"slices"

	"github.com/tenon-ml/tenon"
)

// A Program takes and gives a tenon.Tensor, Strings, a Map, []any for a sequence, or nil for an empty optional value.
// It also gives Rows.

// Input is a value for one of the graph's inputs or initializers.
type Input struct {
	Name  string
	Value any
}

// Strings is a tensor of strings.
type Strings struct {
	Data  []string
	Sizes []int
}

// Map is two vectors, in the order of the keys.
type Map struct{ Keys, Values any }

// Rows is a sequence of maps that have the same keys.
type Rows struct {
	Keys   any          // []int64 or []string
	Values tenon.Tensor // a row for each map
}

func (e *evaluation) imported(given any) *value {
	switch given := given.(type) {
	case tensor:
		return &value{tensor: given}
	case Strings:
		return e.stringsValue(given.Data, given.Sizes...)
	case Map:
		return &value{kind: mapKind, items: []*value{e.imported(given.Keys), e.imported(given.Values)}}
	case []any:
		items := mapped(given, e.imported)
		markShared(items) // so that releasing an output spares the caller's own
		return &value{kind: sequenceKind, items: items}
	}
	return &value{kind: emptyKind}
}

func (e *evaluation) exportedTensor(v *value) tensor {
	t := v.forCaller()
	if !v.ready || !present(v.tensor) {
		e.pending = append(e.pending, t)
	}
	return t
}

// exported gives nil for strings, maps and sequences if the caller wants only tensors.
func (e *evaluation) exported(v *value) any {
	switch {
	case v.kind == tensorKind:
		return e.exportedTensor(v)
	case v.kind == rowsKind:
		scores := &value{tensor: v.tensor, shared: v.shared, ready: v.ready}
		return Rows{e.program.keys[v.keys-1], e.exportedTensor(scores)}
	case e.onlyTensors || v.kind == emptyKind:
		return nil
	case v.kind == stringKind:
		texts, sizes := e.texts(v)
		return Strings{texts, sizes}
	case v.kind == mapKind:
		return Map{e.exported(v.items[0]), e.exported(v.items[1])}
	}
	return mapped(v.items, e.exported)
}

// Keys returns the keys of an output that comes from a ZipMap, as Rows has them, or else nil.
func (p *Program) Keys(output int) any {
	g := p.graphs[0]
	slot := g.outputs[output]
	for _, n := range slices.Backward(g.nodes) {
		switch {
		case !slices.Contains(n.outputs, slot):
		case n.op == "Identity":
			slot = n.inputs[0]
		case n.keys != 0:
			return p.keys[n.keys-1]
		}
	}
	return nil
}

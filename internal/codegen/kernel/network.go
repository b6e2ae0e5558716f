package kernel

import (
	"cmp"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
)

// network is a tile of keys in registers, on which it writes the stages of a bitonic sort.
// A wire is a key's place in the tile. Wires stay wherever the last stage left them.
type network struct {
	b     *vm.Builder
	pairs []vectorPair
}

// vectorPair is two vectors that hold neighbouring wires, in any order.
type vectorPair struct {
	first, second vm.Value
	wires         []int // for each lane of both, counted from the pair's own first wire
}

func newNetwork(b *vm.Builder, vectors int, load func(vector int) vm.Value) *network {
	n := &network{b: b}
	for i := 0; i < vectors; i += 2 {
		n.pairs = append(n.pairs, vectorPair{load(i), load(i + 1), n.inOrder()})
	}
	return n
}

func (n *network) inOrder() []int {
	wires := make([]int, 2*n.b.Lanes)
	for i := range wires {
		wires[i] = i
	}
	return wires
}

// sort sorts each run of so many wires.
func (n *network) sort(run int) {
	for size := 2; size <= run; size *= 2 {
		n.exchange(size - 1)
		n.finish(size / 2)
	}
}

// finish sorts each run of so many wires, given that it rises and then falls.
func (n *network) finish(run int) {
	for distance := run / 2; distance >= 1; distance /= 2 {
		n.exchange(distance)
	}
}

// exchange orders each wire with the one whose number differs in the given bits.
func (n *network) exchange(bits int) {
	across, within := bits/(2*n.b.Lanes), bits%(2*n.b.Lanes)
	for i := range n.pairs {
		low, high := &n.pairs[i], &n.pairs[i^across]
		if across == 0 {
			lower := low.lowerWires(within)
			low.arrange(lists.Concat(lower, partners(lower, within)))
			low.first, low.second = ordered(low.first, low.second)
		} else if i < i^across {
			high.arrange(partners(low.wires, within))
			low.first, high.first = ordered(low.first, high.first)
			low.second, high.second = ordered(low.second, high.second)
		}
	}
}

// vectors returns the wires in their own order.
func (n *network) vectors() (all []vm.Value) {
	for _, p := range n.pairs {
		p.arrange(n.inOrder())
		all = append(all, p.first, p.second)
	}
	return all
}

func (n *network) store(key dtype.DType, at vm.Address) {
	for i, vector := range n.vectors() {
		n.b.Store(key, at.Plus(i*n.b.Machine.VectorBytes), n.b.Lanes, vector)
	}
}

func partners(wires []int, bits int) []int {
	others := make([]int, len(wires))
	for i, wire := range wires {
		others[i] = wire ^ bits
	}
	return others
}

// lowerWires returns the wires that an exchange gives the lesser keys, in an order that is cheap to bring about.
func (p *vectorPair) lowerWires(bits int) []int {
	lower := slices.DeleteFunc(lists.Clone(p.wires), func(wire int) bool { return wire > wire^bits })
	piece := func(wire int) int {
		return slices.Index(p.wires, wire) % len(lower) * p.first.Type.Size() / vm.PieceBytes
	}
	if piece(0) == piece(bits) {
		lists.SortStableFunc(lower, func(a, b int) int { return cmp.Compare(piece(a), piece(b)) })
	}
	return lower
}

func (p *vectorPair) arrange(wires []int) {
	vector := func(wanted []int) vm.Value {
		return p.first.Shuffle(p.second, func(lane int) int { return slices.Index(p.wires, wanted[lane]) })
	}
	first, second := vector(wires), vector(wires[len(wires)/2:]) // both read the old vectors
	p.first, p.second = first, second
	p.wires = wires
}

func ordered(a, b vm.Value) (lesser, greater vm.Value) {
	if a.Type.Size() == 4 {
		return a.Min(b), a.Max(b)
	}
	less := a.Less(b)
	return less.Select(a, b), less.Select(b, a)
}

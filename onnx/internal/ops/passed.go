package ops

import (
	"encoding/binary"
	"slices"

	"github.com/tenon-ml/tenon"
)

// passed is a value on its way into or out of a stage, as a tree.
type passed struct {
	Slot   int
	Kind   valueKind
	Keys   int
	Tensor tensor
	Host   passedHost
	Items  []passed
}

// passedHost has its constants as static values, which select the trace.
// A size that varies goes as the first axis of an empty tensor, and so can vary in the next stage too.
type passedHost struct {
	DType  tenon.DType
	Scalar bool
	Ints   string
	Sizes  []tensor // nil, or one for each element, which is absent for a constant
}

func pass(slot int, v *value) passed {
	p := passed{Slot: slot, Kind: v.kind, Keys: v.keys, Tensor: v.tensor}
	for _, item := range v.items {
		p.Items = append(p.Items, pass(absent, item))
	}
	if v.host != nil {
		p.Host = passHost(v.host)
	}
	return p
}

func passHost(h *host) passedHost {
	p := passedHost{DType: h.dtype, Scalar: h.scalar}
	var ints []byte
	for i, n := range h.ints {
		if n.isSize && !n.size.Less(sizeZero) {
			if p.Sizes == nil {
				p.Sizes = make([]tensor, len(h.ints))
			}
			p.Sizes[i] = emptyRows(n.size)
			n = integer{}
		}
		ints = binary.LittleEndian.AppendUint64(ints, uint64(n.fixed()))
	}
	p.Ints = string(ints)
	return p
}

func emptyRows(count tenon.Size) tensor {
	if count.Varies() {
		return tenon.Full(sizedShape(tenon.U8, count, sizeZero), 0)
	}
	return tenon.FromSlice([]uint8{}, count.Int(), 0) // which, unlike Full, needs no plan of its own
}

// liveValues is all that goes into or out of a stage. A call walks it by reflection, which would take most
// of a small model's time if the usual value, a bare tensor, were not spared the fields of a passed.
type liveValues struct {
	Tensors []tensor
	Heads   string // for each of those, its slot, kind and keys as varints
	Others  []passed
}

// passing builds a liveValues.
type passing struct {
	tensors []tensor
	heads   []byte
	others  []passed
}

func (p *passing) add(slot int, v *value) {
	if v.host != nil || !present(v.tensor) {
		p.others = append(p.others, pass(slot, v))
		return
	}
	p.tensors = append(p.tensors, v.tensor)
	for _, n := range []int{slot, int(v.kind), v.keys} {
		p.heads = binary.AppendUvarint(p.heads, uint64(n))
	}
}

func (p *passing) values() liveValues { return liveValues{p.tensors, string(p.heads), p.others} }

func (f *frame) receive(live liveValues) {
	heads := []byte(live.Heads)
	next := func() int {
		n, length := binary.Uvarint(heads)
		heads = heads[length:]
		return int(n)
	}
	for _, t := range live.Tensors {
		slot, kind, keys := next(), next(), next()
		f.slots[slot] = &value{kind: valueKind(kind), keys: keys, ready: true, tensor: t}
	}
	for _, p := range live.Others {
		f.slots[p.Slot] = p.value()
	}
}

func (p passed) value() *value {
	v := &value{kind: p.Kind, keys: p.Keys, ready: true, tensor: p.Tensor, items: mapped(p.Items, passed.value)}
	if p.Host.DType != 0 {
		v.host = p.Host.host()
	}
	return v
}

func (p passedHost) host() *host {
	h := &host{dtype: p.DType, scalar: p.Scalar}
	for n := range slices.Chunk([]byte(p.Ints), 8) {
		h.ints = append(h.ints, integerOf(int64(binary.LittleEndian.Uint64(n))))
	}
	for i, t := range p.Sizes {
		if present(t) {
			h.ints[i] = integer{size: t.SymbolicSize(0), isSize: true}
		}
	}
	return h
}

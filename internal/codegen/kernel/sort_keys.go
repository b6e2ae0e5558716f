package kernel

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// KeyForm is a way to turn elements into signed integers that sort upwards.
type KeyForm int

// The forms. In each, all NaNs have one key.
const (
	Reversible KeyForm = iota // the two zeros of a float are -1 and 0
	Comparable                // equal elements have equal keys
	Ranked                    // an I64: a Comparable I32 above the element's position
)

// Type returns the type of the keys of an element type.
func (f KeyForm) Type(element dtype.DType) dtype.DType {
	if f == Ranked || element.Size() == 8 {
		return dtype.I64
	}
	return dtype.I32
}

// Keys describes the kernel that turns lines of Length elements into keys, which
// it follows with the greatest key up to Padded, which is part of one vector or whole vectors.
// Their lines lie Pitch keys apart.
type Keys struct {
	Elements              Lines
	Form                  KeyForm
	Descending            bool
	Length, Padded, Pitch int
	Decode                bool // go the other way: from Reversible keys to elements, or from Ranked ones to positions
}

// The arguments of a Keys.
const (
	KeysElements = iota
	KeysKeys
	KeysLines
	KeysPosition // of the first element
	keysArguments
)

// AppendKey implements Description.
func (k Keys) AppendKey(key []byte) []byte {
	key = append(append(key, "keys"...), byte(k.Form), flags(k.Descending, k.Decode))
	return ir.AppendInts(key, lists.Concat(k.Elements.ints(), []int{k.Length, k.Padded, k.Pitch}))
}

// Write implements Description.
func (k Keys) Write(m *vm.Machine) *vm.Builder {
	key := k.Form.Type(k.Elements.DType)
	b := vm.NewBuilder(m, key.Size(), keysArguments)
	elements := k.Elements.cursor(b, b.Argument(KeysElements))
	keys := Lines{key, 1, k.Pitch}.cursor(b, b.Argument(KeysKeys))
	firstPositions := b.Splat(key, b.Argument(KeysPosition)).Add(b.Sequence(key, 0, 1))
	eachLine := func(elements, keys cursor, body func(elements, keys cursor)) {
		elements, keys = elements.fork(), keys.fork()
		b.Repeat(b.Argument(KeysLines), func() {
			body(elements, keys)
			elements.advance(0, 1)
			keys.advance(0, 1)
		})
	}
	eachVector := func(elements, keys cursor, body func(elements, keys cursor, positions vm.Value, count int)) {
		elements, keys, positions := elements.fork(), keys.fork(), firstPositions.Variable(1)
		b.Times(k.Length/b.Lanes, func() {
			body(elements, keys, positions, b.Lanes)
			elements.advance(b.Lanes, 0)
			keys.advance(b.Lanes, 0)
			positions.Update(vm.Add, positions, positions.Const(float64(b.Lanes)))
		})
		body(elements, keys, positions, k.Length%b.Lanes)
	}
	if k.Elements.Interleaved() {
		eachVector(elements, keys, func(elements, keys cursor, positions vm.Value, count int) {
			eachLine(elements, keys, func(elements, keys cursor) { k.convert(elements, keys, positions, count) })
		})
	} else {
		eachLine(elements, keys, func(elements, keys cursor) { eachVector(elements, keys, k.convert) })
	}
	return b
}

// convert does one vector. The last of a line is short, or even empty, and brings the padding.
func (k Keys) convert(elements, keys cursor, positions vm.Value, count int) {
	lanes := keys.b.Lanes
	if k.Decode {
		if count > 0 {
			elements.store(0, count, k.decode(keys.load(0, count)))
		}
		return
	}
	if count == lanes {
		keys.store(0, lanes, k.encode(elements.load(0, lanes), positions))
		return
	}
	greatest, rest := magnitudeBits(positions), k.Padded-k.Length+count
	padding := keys.fork()
	if count > 0 {
		last := k.encode(elements.load(0, count), positions)
		keys.store(0, min(lanes, rest), last.FirstLanes(count).Select(last, greatest))
		padding.advance(lanes, 0)
		rest -= lanes
	}
	keys.b.Times(rest/lanes, func() {
		padding.store(0, lanes, greatest)
		padding.advance(lanes, 0)
	})
}

func (k Keys) encode(x, positions vm.Value) vm.Value {
	key := x.Signed()
	switch x.Type.Kind() {
	case dtype.Float:
		if k.Form != Reversible {
			key = x.Add(x.Const(0)).Signed() // which turns -0 into +0
		}
		key = x.NotEqual(x).Select(x.Const(math.NaN()).Signed(), mirrorNegative(key))
	case dtype.Unsigned:
		key = key.Xor(key.SignBit())
	}
	if k.Descending {
		key = key.Not()
	}
	if k.Form == Ranked {
		return key.Convert(dtype.I64).ShiftLeft(32).Or(positions)
	}
	return key
}

func (k Keys) decode(key vm.Value) vm.Value {
	if k.Form == Ranked {
		return key.And(key.Bits(math.MaxUint32))
	}
	if k.Descending {
		key = key.Not()
	}
	lane := vm.LaneType(k.Elements.DType)
	switch lane.Kind() {
	case dtype.Float:
		key = mirrorNegative(key)
	case dtype.Unsigned:
		key = key.Xor(key.SignBit())
	}
	return key.As(lane)
}

// mirrorNegative goes between a float's bits and an integer in the same order. It is its own inverse.
func mirrorNegative(bits vm.Value) vm.Value {
	return bits.Less(bits.Const(0)).Select(bits.Xor(magnitudeBits(bits)), bits)
}

// magnitudeBits returns the constant of v's type that has every bit but the highest.
func magnitudeBits(v vm.Value) vm.Value { return v.Bits(1<<(v.Type.Bits()-1) - 1) }

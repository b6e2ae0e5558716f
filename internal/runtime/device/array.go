package device

import (
	"fmt"
	"slices"
	"sync"

	"github.com/tenon-ml/tenon/internal/base/dtype"
)

// Layout is the shape of an array and how it lies on a device.
type Layout struct {
	DType dtype.DType
	Dims  []int
	Place ID
	Split Split
}

// Equal reports whether two layouts are the same.
func (l Layout) Equal(other Layout) bool {
	samePlacement := l.Place == other.Place && l.Split == other.Split
	return samePlacement && l.DType == other.DType && slices.Equal(l.Dims, other.Dims)
}

// Array is values on a device.
type Array struct {
	Layout
	Shards []Shard // one for each unit

	freed sync.Once
}

// Free gives the memory back. Only the first call does anything.
func (a *Array) Free() {
	a.freed.Do(func() {
		for _, shard := range a.Shards {
			shard.Free()
		}
	})
}

// Upload copies row-major values to a device.
func Upload(l Layout, data []byte) (*Array, error) {
	d, a := l.Place.Device(), &Array{Layout: l}
	dims, part := l.shardDims(), data
	if l.Split != 0 {
		part = make([]byte, l.shardBytes())
	}
	for position, unit := range d.Units {
		if l.Split != 0 {
			l.eachRun(position, func(inWhole, inPart, count int) { l.copyRun(part, inPart, data, inWhole, count) })
		}
		shard, err := d.Driver.Upload(unit, l.DType, dims, part)
		if err != nil {
			a.Free()
			return nil, err
		}
		a.Shards = append(a.Shards, shard)
	}
	return a, nil
}

// Download copies the whole array into row-major order.
func (a *Array) Download(into []byte) error {
	if a.Split == 0 {
		return a.Shards[0].Download(a.DType, a.Dims, into)
	}
	part, seen := make([]byte, a.shardBytes()), map[string]bool{}
	for position, shard := range a.Shards {
		which := fmt.Sprint(a.Place.Device().Part(a.Split, len(a.Dims), position))
		if seen[which] {
			continue
		}
		seen[which] = true
		if err := shard.Download(a.DType, a.shardDims(), part); err != nil {
			return err
		}
		a.eachRun(position, func(inWhole, inPart, count int) { a.copyRun(into, inWhole, part, inPart, count) })
	}
	return nil
}

func (l Layout) shardDims() []int {
	dims := slices.Clone(l.Dims)
	for axis, parts := range l.Place.Device().Parts(l.Split, len(dims)) {
		dims[axis] /= parts
	}
	return dims
}

func (l Layout) shardBytes() int { return l.DType.Bytes(product(l.shardDims())) }

func product(sizes []int) int {
	count := 1
	for _, size := range sizes {
		count *= size
	}
	return count
}

// eachRun visits the runs of elements that follow each other both in the whole and in one unit's part.
func (l Layout) eachRun(position int, visit func(inWhole, inPart, count int)) {
	dims, part := l.shardDims(), l.Place.Device().Part(l.Split, len(l.Dims), position)
	inner := len(dims) - 1
	for l.Split.Over(inner) < 0 {
		inner--
	}
	count := product(dims[inner:])
	for inPart := 0; inPart < product(dims); inPart += count {
		inWhole, stride, rest := 0, 1, inPart
		for axis, size := range slices.Backward(dims) {
			inWhole += (part[axis]*size + rest%size) * stride
			stride, rest = stride*l.Dims[axis], rest/size
		}
		visit(inWhole, inPart, count)
	}
}

func (l Layout) copyRun(to []byte, toAt int, from []byte, fromAt, count int) {
	if size := l.DType.Size(); l.DType.Bits() >= 8 {
		copy(to[toAt*size:], from[fromAt*size:][:count*size])
		return
	}
	for i := range count {
		setNibble(to, toAt+i, nibble(from, fromAt+i))
	}
}

// nibble returns the bits of one element of 4-bit data.
func nibble(data []byte, i int) byte { return data[i/2] >> (i % 2 * 4) & 0xF }

// setNibble stores the low bits of v as one element of 4-bit data.
func setNibble(data []byte, i int, v byte) {
	shift := i % 2 * 4
	data[i/2] = data[i/2]&^(0xF<<shift) | v&0xF<<shift
}

// Unpack gives each of count 4-bit elements a byte of its own, as XLA wants them.
func Unpack(data []byte, dt dtype.DType, count int) []byte {
	whole := make([]byte, count)
	for i := range whole {
		whole[i] = nibble(data, i)
		if dt.Is(dtype.Signed) && whole[i] >= 8 {
			whole[i] -= 16
		}
	}
	return whole
}

// Pack is the inverse of Unpack.
func Pack(into, whole []byte) {
	for i, v := range whole {
		setNibble(into, i, v)
	}
}

package conformance

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"math"
	"slices"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/dtype"
)

// array is row-major, little-endian data in which a 4-bit element takes a whole byte.
type array struct {
	dtype dtype.DType
	sizes []int
	data  []byte
}

func count(sizes []int) int {
	product := 1
	for _, size := range sizes {
		product *= size
	}
	return product
}

func (a array) tensor() tenon.Tensor {
	data := slices.Clone(a.data)
	if a.dtype.Bits() == 4 {
		data = make([]byte, a.dtype.Bytes(len(a.data)))
		for i, v := range a.data {
			data[i/2] |= v & 15 << (i % 2 * 4)
		}
	}
	return tenon.FromBytes(data, tenon.NewShape(tenon.DType(a.dtype), a.sizes...), nil)
}

// gather returns an array of the given sizes. For each of its indices, source turns a copy
// into the index of a to read. One out of range gives all ones: NaN in most float types.
func (a array) gather(sizes []int, source func(index []int)) array {
	width := a.dtype.Size()
	result := array{a.dtype, sizes, slices.Repeat([]byte{0xff}, count(sizes)*width)}
	next, index := make([]int, len(sizes)), make([]int, len(sizes))
	for number := range count(sizes) {
		copy(index, next)
		for axis := len(sizes) - 1; axis >= 0; axis-- {
			if next[axis]++; next[axis] < sizes[axis] {
				break
			}
			next[axis] = 0
		}
		source(index)
		from, inside := 0, true
		for axis, i := range index {
			from, inside = from*a.sizes[axis]+i, inside && i >= 0 && i < a.sizes[axis]
		}
		if inside {
			copy(result.data[number*width:][:width], a.data[from*width:])
		}
	}
	return result
}

// recipe makes a random input exactly as suite/inputs.py does.
type recipe struct {
	Seed    uint64
	Range   *[2]float64 // nil for any bit patterns
	Whole   bool
	Patches map[int]string
	Repeat  *int
	CRC     uint16
}

func (r recipe) word(i int) uint64 {
	z := (uint64(i) + r.Seed<<32) * 0x9e3779b97f4a7c15
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

func (r recipe) draw(dt dtype.DType, i int) uint64 {
	low, high := r.Range[0], r.Range[1]
	// The conversion keeps the product from fusing with the sum.
	v := float64(float64(r.word(i)>>11)*0x1p-53*(high-low)) + low
	if r.Whole || dt.Is(dtype.Bitwise) {
		v = float64(r.word(i)%uint64(high-low+1)) + low
	}
	if dt.Is(dtype.Bitwise) {
		return uint64(int64(v)) & (math.MaxUint64 >> (64 - dt.Bits()))
	}
	switch dt {
	case dtype.F64:
		return math.Float64bits(v)
	case dtype.F32:
		return uint64(math.Float32bits(float32(v)))
	}
	return uint64(dt.Minifloat().Encode(float64(float32(v))))
}

func (s storedTensor) array() (array, error) {
	a := array{s.DType.DType, s.Sizes, s.data}
	if s.Seed == 0 {
		return a, nil
	}
	part, size := a.dtype.Part(), count(a.sizes)*a.dtype.Size()
	for i := 0; len(a.data) < size; i++ {
		if s.Range == nil {
			a.data = binary.LittleEndian.AppendUint64(a.data, s.word(i))
		} else {
			a.data = binary.LittleEndian.AppendUint64(a.data, s.draw(part, i))[:(i+1)*part.Size()]
		}
	}
	a.data = a.data[:size]
	for number, text := range s.Patches {
		if _, err := hex.Decode(a.data[number*a.dtype.Size():], []byte(text)); err != nil {
			return a, err
		}
	}
	if s.Repeat != nil {
		a = a.gather(a.sizes, func(index []int) { index[*s.Repeat] = 0 })
	}
	if uint16(crc32.ChecksumIEEE(a.data)) != s.CRC {
		return a, fmt.Errorf("the input %v is not the one that Python made", s.shape())
	}
	return a, nil
}

// tensor returns the values laid out plainly.
func (s storedTensor) tensor() tenon.Tensor {
	return array{s.DType.DType, s.Sizes, s.data}.tensor().Named(s.shape().Names()...)
}

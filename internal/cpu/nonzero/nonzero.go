// Package nonzero lists where a mask is true. No plan can, since the result's size depends on the values.
package nonzero

import (
	"context"
	"encoding/binary"
	"math/bits"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

const (
	chunkLength = 32 << 10
	wordBits    = 64
)

// Coordinates returns a row of I64 coordinates for each 1 among the 0s and 1s
// of a row-major mask with the given sizes, in order, and the number of rows.
func Coordinates(mask []byte, dims []int) (rows *memory.Buffer, count int, err error) {
	rank := len(dims)
	return collect(mask, dtype.I64.Bytes(rank), func(rows, chunk []byte, start int) {
		own := memory.As[int64](rows)
		switch rank {
		case 1:
			listPositions(own, chunk, start)
		case 2:
			listPairs(memory.As[[2]int64](rows), chunk, start, dims[1])
		default:
			listCoordinates(own, chunk, start, dims)
		}
	})
}

// Select returns the elements, each of so many bytes, at which a mask has a 1, and their number.
func Select(mask, elements []byte, size int) (selected *memory.Buffer, count int, err error) {
	return collect(mask, size, func(own, chunk []byte, start int) {
		from := elements[start*size:]
		switch size {
		case 1:
			listElements[[1]byte](own, from, chunk)
		case 2:
			listElements[[2]byte](own, from, chunk)
		case 4:
			listElements[[4]byte](own, from, chunk)
		case 8:
			listElements[[8]byte](own, from, chunk)
		default:
			listElements[[16]byte](own, from, chunk)
		}
	})
}

// collect returns so many bytes for each 1 of a mask. fill writes those of one chunk, given where that starts.
func collect(mask []byte, size int, fill func(own, chunk []byte, start int)) (*memory.Buffer, int, error) {
	frame := run.NewFrame(context.Background(), nil, 0)
	defer frame.Close()
	chunks := (len(mask) + chunkLength - 1) / chunkLength
	chunk := func(i int) []byte { return mask[i*chunkLength : min((i+1)*chunkLength, len(mask))] }
	before := make([]int, chunks+1)
	if err := frame.Each(chunks, func(i int) { before[i+1] = countOnes(chunk(i)) }); err != nil {
		return nil, 0, err
	}
	for i := range chunks {
		before[i+1] += before[i]
	}
	count := before[chunks]
	result, err := memory.New(count * size)
	if err != nil || count*size == 0 {
		return result, count, err
	}
	return result, count, frame.Each(chunks, func(i int) {
		fill(result.Bytes[before[i]*size:before[i+1]*size], chunk(i), i*chunkLength)
	})
}

func countOnes(mask []byte) (count int) {
	for ; len(mask) >= wordBits; mask = mask[wordBits:] {
		count += bits.OnesCount64(packed(mask))
	}
	return count + bits.OnesCount64(packed(mask))
}

// packed returns a bit for each of the first 64 elements, or of as many as there are.
func packed(mask []byte) (word uint64) {
	if len(mask) < wordBits {
		for i, set := range mask {
			word |= uint64(set) << i
		}
		return word
	}
	// The product has the low bit of each of eight bytes in its top byte.
	const gather = 0x0102040810204080
	eight := func(at int) uint64 { return binary.LittleEndian.Uint64(mask[at:]) * gather >> 56 << at }
	return eight(0) | eight(8) | eight(16) | eight(24) | eight(32) | eight(40) | eight(48) | eight(56)
}

// listPositions fills positions, whose length is the number of ones, counting from start.
func listPositions(positions []int64, mask []byte, start int) {
	for at, next := 0, 0; next < len(positions); at += wordBits {
		for word := packed(mask[at:]); word != 0; word &= word - 1 {
			positions[next] = int64(start + at + bits.TrailingZeros64(word))
			next++
		}
	}
}

// listElements is listPositions for the elements at those positions.
func listElements[T any](selected, elements, mask []byte) {
	to, from := memory.As[T](selected), memory.As[T](elements)
	for at, next := 0, 0; next < len(to); at += wordBits {
		for word := packed(mask[at:]); word != 0; word &= word - 1 {
			to[next] = from[at+bits.TrailingZeros64(word)]
			next++
		}
	}
}

// listPairs is listPositions for a matrix. It divides only when it skips a whole row.
func listPairs(pairs [][2]int64, mask []byte, start, width int) {
	row, rowStart := start/width, start/width*width
	for at, next := 0, 0; next < len(pairs); at += wordBits {
		for word := packed(mask[at:]); word != 0; word &= word - 1 {
			column := start + at + bits.TrailingZeros64(word) - rowStart
			if column >= width {
				passed := 1
				if column >= 2*width {
					passed = column / width
				}
				row, rowStart, column = row+passed, rowStart+passed*width, column-passed*width
			}
			pairs[next] = [2]int64{int64(row), int64(column)}
			next++
		}
	}
}

// listCoordinates is listPositions for more axes. It divides only on entering a row of the mask out of turn.
func listCoordinates(rows []int64, mask []byte, start int, dims []int) {
	last := len(dims) - 1
	outer, rowStart, rowEnd := make([]int64, last), 0, 0
	for at, next := 0, 0; next < len(rows); at += wordBits {
		for word := packed(mask[at:]); word != 0; word &= word - 1 {
			position := start + at + bits.TrailingZeros64(word)
			if position >= rowEnd && position < rowEnd+dims[last] && rowEnd > 0 {
				rowStart, rowEnd = rowEnd, rowEnd+dims[last]
				advance(outer, dims)
			} else if position >= rowEnd {
				row := position / dims[last]
				rowStart, rowEnd = row*dims[last], (row+1)*dims[last]
				unravel(outer, row, dims)
			}
			for axis, coordinate := range outer {
				rows[next+axis] = coordinate
			}
			rows[next+last] = int64(position - rowStart)
			next += len(dims)
		}
	}
}

// advance moves coordinates on to the next element among the first of dims.
func advance(coordinates []int64, dims []int) {
	axis := len(coordinates) - 1
	for ; coordinates[axis] == int64(dims[axis]-1); axis-- {
		coordinates[axis] = 0
	}
	coordinates[axis]++
}

// unravel sets coordinates to those of the element with a row-major number among the first of dims.
func unravel(coordinates []int64, number int, dims []int) {
	for axis := len(coordinates) - 1; axis > 0; axis-- {
		coordinates[axis], number = int64(number%dims[axis]), number/dims[axis]
	}
	coordinates[0] = int64(number)
}

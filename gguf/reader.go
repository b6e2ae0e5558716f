package gguf

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
)

const bufferBytes = 64 << 10

// reader takes values from the start of a file. After its first error it returns zeros.
type reader struct {
	file         *bufio.Reader
	size, offset uint64
	taken        []byte // what take last returned
	arrayValues  uint64 // so far
	err          error
}

func (r *reader) fail(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
}

// has reports whether n more bytes may be read, and fails if not.
func (r *reader) has(n uint64) bool {
	switch {
	case n > r.size-r.offset:
		r.fail("cut off or damaged: %d bytes are needed at offset %d, and the file has %d", n, r.offset, r.size)
	case n > maxHeaderBytes-r.offset:
		r.fail("the header is longer than the limit of %d bytes", maxHeaderBytes)
	}
	return r.err == nil
}

// take returns the next n bytes, which last until the next call.
func (r *reader) take(n uint64) []byte {
	if !r.has(n) {
		return nil
	}
	r.taken = slices.Grow(r.taken[:0], int(n))[:n]
	_, r.err = io.ReadFull(r.file, r.taken)
	if r.err != nil {
		return nil
	}
	r.offset += n
	return r.taken
}

func (r *reader) string() string { return string(r.take(read[uint64](r))) }

// read takes a number or a bool.
func read[T any](r *reader) (value T) {
	r.decode(&value)
	return value
}

func (r *reader) decode(into any) {
	if data := r.take(uint64(binary.Size(into))); r.err == nil {
		_, r.err = binary.Decode(data, binary.LittleEndian, into)
	}
}

// valueType reads one metadata value of a type, or an array of them.
type valueType struct {
	one  func(*reader) any
	many func(r *reader, count uint64) any
}

const arrayType = 9

var valueTypes = map[uint32]valueType{
	0: fixed[uint8](), 1: fixed[int8](), 2: fixed[uint16](), 3: fixed[int16](),
	4: fixed[uint32](), 5: fixed[int32](), 6: fixed[float32](), 7: fixed[bool](),
	8:  {func(r *reader) any { return r.string() }, (*reader).strings},
	10: fixed[uint64](), 11: fixed[int64](), 12: fixed[float64](),
}

func fixed[T any]() valueType {
	return valueType{
		one: func(r *reader) any { return read[T](r) },
		many: func(r *reader, count uint64) any {
			if !r.has(count * uint64(binary.Size(new(T)))) {
				return nil
			}
			values := make([]T, count)
			r.decode(values)
			return values
		},
	}
}

func (r *reader) strings(count uint64) any {
	const lengthBytes = 8
	if !r.has(count * lengthBytes) {
		return nil
	}
	values := make([]string, count)
	for i := 0; i < len(values) && r.err == nil; i++ {
		values[i] = r.string()
	}
	return values
}

func (r *reader) value() any {
	code := read[uint32](r)
	isArray := code == arrayType
	if isArray {
		code = read[uint32](r)
	}
	t, known := valueTypes[code]
	switch {
	case code == arrayType:
		r.fail("an array of arrays: %w", errors.ErrUnsupported)
		return nil
	case !known:
		r.fail("unknown type of value %d", code)
		return nil
	case !isArray:
		return t.one(r)
	}
	count := read[uint64](r)
	if count > maxArrayValues-r.arrayValues {
		r.fail("an array of %d values passes the limit of %d in all", count, maxArrayValues)
		return nil
	}
	r.arrayValues += count
	return t.many(r, count)
}

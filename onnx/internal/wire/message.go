package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
)

// The limits of one file. Without them a few bytes could stand for a great deal of memory or stack.
const (
	MostNesting  = 32      // graphs within graphs
	MostMessages = 1 << 22 // nodes, attributes, names and the like
	MostNumbers  = 1 << 22 // in the lists of attributes and shapes; a tensor's data does not count
)

// ErrCutOff means that the data ends in the middle of a field.
var ErrCutOff = errors.New("the file is cut off")

// failure is the panic by which a reader gives up.
type failure struct{ error }

func fail(format string, args ...any) { panic(failure{fmt.Errorf(format, args...)}) }

func recoverInto(err *error) {
	switch r := recover().(type) {
	case nil:
	case failure:
		*err = r.error
	default:
		panic(r)
	}
}

// field is one field of a message. A number is in bits, and anything longer in data.
type field struct {
	number protowire.Number
	kind   protowire.Type
	bits   uint64
	data   []byte
}

// fields yields the fields of a message in order.
func fields(message []byte) iter.Seq[field] {
	return func(yield func(field) bool) {
		for len(message) > 0 {
			var f field
			var n int
			f.number, f.kind, n = protowire.ConsumeTag(message)
			message = skip(message, n)
			switch f.kind {
			case protowire.VarintType:
				f.bits, n = protowire.ConsumeVarint(message)
			case protowire.Fixed32Type:
				_, n = protowire.ConsumeFixed32(message)
				f.data = message[:max(n, 0)]
			case protowire.Fixed64Type:
				_, n = protowire.ConsumeFixed64(message)
				f.data = message[:max(n, 0)]
			case protowire.BytesType:
				f.data, n = protowire.ConsumeBytes(message)
			default:
				fail("not an ONNX file: field %d has wire type %d", f.number, f.kind)
			}
			message = skip(message, n)
			if !yield(f) {
				return
			}
		}
	}
}

// skip passes over what protowire consumed, or fails as it did.
func skip(message []byte, n int) []byte {
	if n >= 0 {
		return message[n:]
	}
	if errors.Is(protowire.ParseError(n), io.ErrUnexpectedEOF) {
		panic(failure{ErrCutOff})
	}
	panic(failure{errors.New("not an ONNX file: it is no protocol buffer")})
}

func (f field) require(kinds ...protowire.Type) {
	for _, kind := range kinds {
		if f.kind == kind {
			return
		}
	}
	fail("not an ONNX file: field %d has wire type %d", f.number, f.kind)
}

func (f field) int() int64 {
	f.require(protowire.VarintType)
	return int64(f.bits)
}

func (f field) bytes() []byte {
	f.require(protowire.BytesType)
	return f.data
}

func (f field) text() string { return string(f.bytes()) }

// varints yields the numbers of a repeated field, packed or not.
func (f field) varints() iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		if f.kind == protowire.VarintType {
			yield(f.bits)
			return
		}
		for data := f.bytes(); len(data) > 0; {
			v, n := protowire.ConsumeVarint(data)
			data = skip(data, n)
			if !yield(v) {
				return
			}
		}
	}
}

// reader counts what one file has used of the limits.
type reader struct{ nesting, messages, numbers, inTables int }

// fields is the function of that name, with each field counted.
func (r *reader) fields(message []byte) iter.Seq[field] {
	return func(yield func(field) bool) {
		for f := range fields(message) {
			if f.kind == protowire.BytesType {
				r.messages++
				if r.messages > MostMessages {
					fail("more than the limit of %d nodes, attributes and names", MostMessages)
				}
			}
			if !yield(f) {
				return
			}
		}
	}
}

func (r *reader) countNumbers(n int) {
	r.numbers += n
	if r.numbers > MostNumbers {
		fail("more than the limit of %d numbers in attributes and shapes", MostNumbers)
	}
}

func (r *reader) appendInts(list []int64, f field) []int64 {
	for v := range f.varints() {
		r.countNumbers(1)
		list = append(list, int64(v))
	}
	return list
}

func (r *reader) appendFloats(list []float32, f field) []float32 {
	r.countNumbers(len(f.data) / 4)
	return appendFloats(list, f)
}

func appendFloats(list []float32, f field) []float32 {
	f.require(protowire.Fixed32Type, protowire.BytesType)
	if len(f.data)%4 != 0 {
		fail("a list of floats takes %d bytes", len(f.data))
	}
	for i := 0; i < len(f.data); i += 4 {
		list = append(list, math.Float32frombits(binary.LittleEndian.Uint32(f.data[i:])))
	}
	return list
}

package wire

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

const (
	// leftOutField stands in an outline for a tensor's data, and holds its Span. ONNX has no such field.
	leftOutField = protowire.MaxValidNumber

	leastLeftOut = 4 << 10           // bytes; a smaller field is copied whole
	mostOutline  = math.MaxInt32     // bytes, as for any protocol buffer
	mostDepth    = 3*MostNesting + 3 // messages: a graph, a node and an attribute for each level
)

// Span is some bytes of a file.
type Span struct{ Offset, Length int64 }

func (s Span) end() int64 { return s.Offset + s.Length }

func spanIn(f field) *Span {
	span := &Span{}
	if _, err := binary.Decode(f.bytes(), binary.LittleEndian, span); err != nil || span.Offset < 0 {
		fail("not an ONNX file: a tensor has field %d", f.number)
	}
	return span
}

// messageType is a message that may hold tensors.
type messageType int

const (
	modelType messageType = iota + 1
	functionType
	graphType
	nodeType
	attributeType
	tensorType
)

// nested gives the fields that lead to tensors.
var nested = map[messageType]map[protowire.Number]messageType{
	modelType:     {7: graphType, 25: functionType},
	functionType:  {7: nodeType, 11: attributeType},
	graphType:     {1: nodeType, 5: tensorType},
	nodeType:      {5: attributeType},
	attributeType: {5: tensorType, 6: graphType},
}

// The fields of a tensor that hold its elements, and those of them that are plain little-endian bytes.
var (
	dataFields  = []protowire.Number{4, 5, 7, 9, 10, 11}
	plainFields = []protowire.Number{4, 9, 10}
)

// Outline returns a model's file for [ReadModel], without reading the data of large tensors: they
// get LeftOut instead. What is malformed stays so, for ReadModel to report.
func Outline(file io.ReaderAt, size int64) (outline []byte, err error) {
	defer recoverInto(&err)
	o := outliner{file: file, size: size, reader: bufio.NewReaderSize(nil, 4*leastLeftOut), position: -1}
	return o.message(Span{0, size}, modelType, 0), nil
}

type outliner struct {
	file     io.ReaderAt
	size     int64
	reader   *bufio.Reader
	position int64 // of reader
	copied   int64
}

// message returns the outline of one message.
func (o *outliner) message(whole Span, of messageType, depth int) (outline []byte) {
	dataCount, leavesOut := 0, false
	for rest := whole; rest.Length > 0; {
		number, head, body, ok := o.nextField(rest)
		if !ok {
			return o.appendSpan(outline, Span{rest.Offset, min(rest.Length, leastLeftOut)})
		}
		if of == tensorType && slices.Contains(dataFields, number) {
			dataCount++
		}
		isLarge := body.Length >= leastLeftOut
		switch inner := nested[of][number]; {
		case leavesOut && dataCount > 1: // the data is in pieces, which must be joined
			return o.appendSpan(nil, whole)
		case isLarge && of == tensorType && dataCount == 1 && slices.Contains(plainFields, number):
			place, _ := binary.Append(nil, binary.LittleEndian, body) // which has a fixed size
			outline, leavesOut = appendField(outline, leftOutField, place), true
		case isLarge && inner != 0 && depth < mostDepth:
			outline = appendField(outline, number, o.message(body, inner, depth+1))
		default:
			outline = o.appendSpan(outline, Span{head.Offset, head.Length + body.Length})
		}
		rest = Span{body.end(), rest.end() - body.end()}
	}
	return outline
}

func appendField(message []byte, number protowire.Number, body []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(message, number, protowire.BytesType), body)
}

// nextField locates the first field of rest, if it is well formed. Only one that states its length has a body.
func (o *outliner) nextField(rest Span) (number protowire.Number, head, body Span, ok bool) {
	const longestHead = 2 * binary.MaxVarintLen64
	o.seek(rest.Offset)
	start, err := o.reader.Peek(int(min(rest.Length, longestHead)))
	if err != nil {
		panic(failure{err})
	}
	number, kind, tagBytes := protowire.ConsumeTag(start)
	if tagBytes < 0 || kind == protowire.StartGroupType {
		return 0, head, body, false
	}
	var length uint64
	valueBytes := protowire.ConsumeFieldValue(number, kind, start[tagBytes:])
	if kind == protowire.BytesType {
		length, valueBytes = protowire.ConsumeVarint(start[tagBytes:])
	}
	head = Span{rest.Offset, int64(tagBytes + valueBytes)}
	return number, head, Span{head.end(), int64(length)}, valueBytes >= 0 && length <= uint64(rest.Length-head.Length)
}

func (o *outliner) seek(offset int64) {
	if offset != o.position {
		o.reader.Reset(io.NewSectionReader(o.file, offset, o.size-offset))
		o.position = offset
	}
}

func (o *outliner) appendSpan(to []byte, span Span) []byte {
	o.copied += span.Length
	if o.copied > mostOutline {
		panic(failure{errors.New("not an ONNX file: a protocol buffer takes at most 2 GiB")})
	}
	start := len(to)
	to = slices.Grow(to, int(span.Length))[:start+int(span.Length)]
	o.seek(span.Offset)
	if _, err := io.ReadFull(o.reader, to[start:]); err != nil {
		panic(failure{err})
	}
	o.position = span.end()
	return to
}

package export

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

// message is the fields of a protocol buffer. Their numbers are those of onnx.proto.
type message []byte

func (m message) int(field protowire.Number, v int) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(v))
}

func (m message) ints(field protowire.Number, values []int) message {
	for _, v := range values {
		m = m.int(field, v)
	}
	return m
}

// header begins a field of so many bytes.
func (m message) header(field protowire.Number, length int64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.BytesType), uint64(length))
}

func (m message) bytes(field protowire.Number, data []byte) message {
	return append(m.header(field, int64(len(data))), data...)
}

func (m message) text(field protowire.Number, s string) message {
	return m.bytes(field, []byte(strings.ToValidUTF8(s, "\uFFFD")))
}

// entry adds a StringStringEntryProto.
func (m message) entry(field protowire.Number, key, value string) message {
	return m.bytes(field, message{}.text(1, key).text(2, value))
}

// encoder names the tensors and nodes as it meets them.
type encoder struct {
	*model
	tensorNames  map[string]bool
	named        int
	initializers []*tensor
}

func newEncoder(m *model) *encoder {
	e := &encoder{model: m, tensorNames: map[string]bool{}}
	for _, ports := range [][]*tensor{m.graph.inputs, m.graph.outputs} {
		for _, t := range ports {
			e.tensorNames[t.name] = true
		}
	}
	return e
}

func (e *encoder) name(t *tensor) string {
	if t == nil {
		return ""
	}
	if t.name != "" {
		return t.name
	}
	kind := "state"
	switch {
	case t.weight != nil:
		kind = "weight"
	case t.numbers != nil:
		kind = "constant"
	case t.node != nil:
		kind = strings.ToLower(t.node.op)
	}
	if t.isConstant() {
		e.initializers = append(e.initializers, t)
	}
	e.named++
	t.name = unusedName(kind+"_"+strconv.Itoa(e.named), e.tensorNames)
	return t.name
}

// graphFields returns a GraphProto without its initializers.
func (e *encoder) graphFields(g *graph, name string) (m message) {
	for _, n := range g.nodes {
		m = m.bytes(1, e.node(n))
	}
	m = m.text(2, name)
	for _, t := range g.inputs {
		m = m.bytes(11, e.valueInfo(t))
	}
	for _, t := range g.outputs {
		m = m.bytes(12, e.valueInfo(t))
	}
	return m
}

func (e *encoder) valueInfo(t *tensor) message {
	var shape message
	for _, s := range t.sizes {
		var dim message
		if !varies(s) {
			dim = dim.int(1, s.Value)
		} else if name := e.axisNames[s]; name != "" {
			dim = dim.text(2, name)
		}
		shape = shape.bytes(1, dim)
	}
	tensorType := message{}.int(1, typeNumbers[t.dt]).bytes(2, shape)
	return message{}.text(1, e.name(t)).bytes(2, message{}.bytes(1, tensorType))
}

func (e *encoder) node(n *node) (m message) {
	for _, t := range n.inputs {
		m = m.text(1, e.name(t))
	}
	for _, t := range n.outputs {
		m = m.text(2, e.name(t))
	}
	e.named++
	name := fmt.Sprint(n.op, "_", e.named)
	if n.name != "" {
		name += ": " + n.name
	}
	m = m.text(3, name).text(4, n.op)
	for _, a := range n.attributes {
		m = m.bytes(5, e.attribute(a))
	}
	if n.source != nil && n.source.Line != 0 {
		m = m.text(6, n.source.Line.String()+": "+n.source.Op)
	}
	return m
}

func (e *encoder) attribute(a attribute) message {
	const typeField, float, integer, text, body, integers = 20, 1, 2, 3, 5, 7
	m := message{}.text(1, a.name)
	switch v := a.value.(type) {
	case float32:
		m = protowire.AppendFixed32(protowire.AppendTag(m, 2, protowire.Fixed32Type), math.Float32bits(v))
		return m.int(typeField, float)
	case int:
		return m.int(3, v).int(typeField, integer)
	case string:
		return m.text(4, v).int(typeField, text)
	case *graph:
		return m.bytes(6, e.graphFields(v, a.name)).int(typeField, body)
	}
	return m.ints(8, a.value.([]int)).int(typeField, integers)
}

// tensorFields returns a TensorProto without its data.
func tensorFields(t *tensor) message {
	return message{}.ints(1, symbolic.Values(t.sizes)).int(2, typeNumbers[t.dt]).text(8, t.name)
}

func (t *tensor) byteCount() int64 { return int64(t.dt.Bytes(ir.Product(symbolic.Values(t.sizes)))) }

// rawNumbers returns the little-endian bytes of a tensor's numbers, whose type is a carrier.
func (t *tensor) rawNumbers() (raw []byte) {
	for _, number := range t.numbers {
		bits := number.Bits
		if t.dt == dtype.F32 {
			bits = uint64(math.Float32bits(float32(number.Float())))
		}
		raw = append(raw, protowire.AppendFixed64(nil, bits)[:t.dt.Size()]...)
	}
	return raw
}

// modelFields returns a ModelProto without its graph. The name of its data file, if it has one, comes first.
func (e *encoder) modelFields(dataFile string) (m message) {
	irVersions := map[int]int{usualOpset: 9, fourBitOpset: 10, bitCastOpset: 13}
	m = m.int(1, irVersions[e.opset])
	if dataFile != "" {
		m = m.entry(14, dataFileKey, dataFile)
	}
	return m.text(2, "tenon").bytes(8, message{}.text(1, "").int(2, e.opset))
}

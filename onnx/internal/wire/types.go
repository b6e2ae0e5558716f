package wire

import "strconv"

// Container is a type that holds values of another.
type Container struct {
	Kind ContainerKind
	Key  int64 // the element type of a map's keys
}

// ContainerKind is the number of a container's field in a TypeProto.
type ContainerKind int

const (
	Sequence ContainerKind = 4
	Map      ContainerKind = 5
	Optional ContainerKind = 9
)

// mostContainers is twice what any operator takes.
const mostContainers = 6

// valueType reads a TypeProto.
func (r *reader) valueType(v *ValueInfo, data []byte) {
	const tensor, comment = 1, 6
	for f := range r.fields(data) {
		switch kind := ContainerKind(f.number); kind {
		case tensor:
			r.tensorType(v, f.bytes())
		case comment:
		case Sequence, Map, Optional:
			v.NotTensor = true
			r.container(v, kind, f.bytes())
		default:
			v.NotTensor, v.IsOpaque = true, true
		}
	}
}

func (r *reader) container(v *ValueInfo, kind ContainerKind, data []byte) {
	at := len(v.Containers)
	if at == mostContainers {
		fail("types nest deeper than the limit of %d", mostContainers)
	}
	v.Containers = append(v.Containers, Container{Kind: kind})
	for f := range r.fields(data) {
		switch {
		case kind == Map && f.number == 1:
			v.Containers[at].Key = f.int()
		case f.number == 1 || kind == Map && f.number == 2:
			r.valueType(v, f.bytes())
		}
	}
}

var elementNames = []string{
	"?", "float", "uint8", "int8", "uint16", "int16", "int32", "int64", "string", "bool", "float16", "double", "uint32",
	"uint64", "complex64", "complex128", "bfloat16",
}

func elementName(number int64) string {
	if number < 0 || number >= int64(len(elementNames)) {
		return "type " + strconv.FormatInt(number, 10)
	}
	return elementNames[number]
}

// TypeName spells the type as ONNX's documents do.
func (v ValueInfo) TypeName() string {
	name := elementName(v.Type)
	if count := len(v.Containers); count == 0 || v.Containers[count-1].Kind != Map {
		name = "tensor(" + name + ")"
	}
	for i := len(v.Containers) - 1; i >= 0; i-- {
		switch c := v.Containers[i]; c.Kind {
		case Sequence:
			name = "seq(" + name + ")"
		case Map:
			name = "map(" + elementName(c.Key) + "," + name + ")"
		default:
			name = "optional(" + name + ")"
		}
	}
	return name
}

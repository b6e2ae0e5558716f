package wire

import "strconv"

// Attribute is an AttributeProto. A single number or string is a list of one.
type Attribute struct {
	Name      string
	Kind      Kind
	Reference string // in a function, the caller's attribute that stands for this one
	Floats    []float32
	Ints      []int64
	Strings   []string
	Tensor    *Tensor
	Graph     *Graph
}

// Kind is the type of an attribute.
type Kind int64

// The kinds that operators read.
const (
	KindFloat Kind = iota + 1
	KindInt
	KindString
	KindTensor
	KindGraph
	KindFloats
	KindInts
	KindStrings
	KindSparseTensor Kind = 11
	KindType         Kind = 13
)

var kindNames = map[Kind]string{
	KindFloat: "a float", KindInt: "an integer", KindString: "a string", KindTensor: "a tensor", KindGraph: "a graph",
	KindFloats: "a list of floats", KindInts: "a list of integers", KindStrings: "a list of strings",
	KindSparseTensor: "a sparse tensor", KindType: "a type",
}

func (k Kind) String() string {
	if name, ok := kindNames[k]; ok {
		return name
	}
	return "of kind " + strconv.FormatInt(int64(k), 10)
}

func (r *reader) attribute(data []byte) *Attribute {
	if a := r.table(data); a != nil {
		return a
	}
	a := &Attribute{}
	for f := range r.fields(data) {
		switch f.number {
		case 1:
			a.Name = f.text()
		case 2, 7:
			a.Floats = r.appendFloats(a.Floats, f)
		case 3, 8:
			a.Ints = r.appendInts(a.Ints, f)
		case 4, 9:
			a.Strings = append(a.Strings, f.text())
		case 5:
			a.Tensor = r.tensor(f.bytes())
		case 6:
			a.Graph = r.graph(f.bytes())
		case 20:
			a.Kind = Kind(f.int())
		case 21:
			a.Reference = f.text()
		case 22:
			a.Tensor = r.sparseTensor(f.bytes())
		}
	}
	return a
}

// ValueInfo is a ValueInfoProto: what a graph declares of an input or an output.
type ValueInfo struct {
	Name       string
	NotTensor  bool        // a sequence, a map or an optional value
	IsOpaque   bool        // a sparse tensor, or a type that is unknown
	Containers []Container // outermost first; the fields below are of the tensor within them
	Type       int64
	HasShape   bool
	Dims       []Dim
}

// Dim is a declared axis. Its size is -1 unless it is fixed.
type Dim struct {
	Size int64
	Name string
}

func (r *reader) valueInfo(data []byte) (v ValueInfo) {
	for f := range r.fields(data) {
		switch f.number {
		case 1:
			v.Name = f.text()
		case 2:
			r.valueType(&v, f.bytes())
		}
	}
	return v
}

func (r *reader) tensorType(v *ValueInfo, data []byte) {
	for f := range r.fields(data) {
		switch f.number {
		case 1:
			v.Type = f.int()
		case 2:
			v.HasShape = true
			for dim := range r.fields(f.bytes()) {
				v.Dims = append(v.Dims, r.dim(dim.bytes()))
			}
		}
	}
}

func (r *reader) dim(data []byte) Dim {
	d := Dim{Size: -1}
	for f := range r.fields(data) {
		switch f.number {
		case 1:
			d.Size = max(f.int(), -1)
		case 2:
			d.Name = f.text()
		}
	}
	return d
}

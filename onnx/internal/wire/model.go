// Package wire reads the protocol buffers of onnx.proto into plain structs. It uses no generated
// code, whose registration would clash with any other copy in a program, and copies no tensor's data.
package wire

import (
	"bytes"
	"errors"

	"google.golang.org/protobuf/encoding/protowire"
)

// Model is a ModelProto.
type Model struct {
	Graph     *Graph
	Opsets    Opsets
	Functions []*Function
	Metadata  map[string]string
}

// Opsets gives the version of each domain. The default domain is "".
type Opsets map[string]int64

// Graph is a GraphProto.
type Graph struct {
	Nodes           []*Node
	Initializers    []*Tensor
	Inputs, Outputs []ValueInfo
}

// Function is a FunctionProto.
type Function struct {
	Name, Domain, Overload string
	Inputs, Outputs        []string
	Attributes             []string     // those without a default
	Defaults               []*Attribute // the others
	Nodes                  []*Node
	Opsets                 Opsets
}

// Node is a NodeProto. An absent input or output is "".
type Node struct {
	Name, Op, Domain, Overload string
	Inputs, Outputs            []string
	Attributes                 []*Attribute
}

// ReadModel reads a whole file. The result's tensors point into data.
func ReadModel(data []byte) (m *Model, err error) {
	switch {
	case len(data) == 0:
		return nil, errors.New("the file is empty")
	case bytes.HasPrefix(data, []byte(LFSPrefix)):
		return nil, ErrLFSPointer
	}
	defer recoverInto(&err)
	return new(reader).model(data), nil
}

// LFSPrefix is how a Git LFS pointer starts.
const LFSPrefix = "version https://git-lfs"

// ErrLFSPointer is a file that stands for one which Git did not fetch.
var ErrLFSPointer = errors.New("the file is a Git LFS pointer, not the data; run git lfs pull")

func (r *reader) model(data []byte) *Model {
	// Every writer starts with the IR version. Other files seldom parse, but would pass for cut off.
	number, kind := protowire.DecodeTag(uint64(data[0]))
	wrongKind := number == 1 && kind != protowire.VarintType || number == 7 && kind != protowire.BytesType
	if number < 1 || number > 8 || wrongKind {
		fail("not an ONNX file: it starts with %q", data[:min(len(data), 16)])
	}
	m := &Model{Opsets: Opsets{}, Metadata: map[string]string{}}
	for f := range r.fields(data) {
		switch f.number {
		case 7:
			m.Graph = r.graph(f.bytes())
		case 8:
			r.addOpset(m.Opsets, f.bytes())
		case 14:
			key, value := r.entry(f.bytes())
			m.Metadata[key] = value
		case 25:
			m.Functions = append(m.Functions, r.function(f.bytes()))
		}
	}
	switch {
	case m.Graph == nil:
		fail("not an ONNX model, or cut off: it has no graph")
	case len(m.Opsets) == 0:
		fail("%w, or older than opsets: it imports none", ErrCutOff)
	}
	return m
}

func (r *reader) addOpset(opsets Opsets, data []byte) {
	domain, version := "", int64(0)
	for f := range r.fields(data) {
		switch f.number {
		case 1:
			domain = domainIn(f)
		case 2:
			version = f.int()
		}
	}
	opsets[domain] = max(opsets[domain], version)
}

func domainIn(f field) string {
	if domain := f.text(); domain != "ai.onnx" {
		return domain
	}
	return ""
}

func (r *reader) entry(data []byte) (key, value string) {
	for f := range r.fields(data) {
		switch f.number {
		case 1:
			key = f.text()
		case 2:
			value = f.text()
		}
	}
	return key, value
}

func (r *reader) graph(data []byte) *Graph {
	r.nesting++
	if r.nesting > MostNesting {
		fail("graphs nest deeper than the limit of %d", MostNesting)
	}
	g := &Graph{}
	for f := range r.fields(data) {
		switch f.number {
		case 1:
			g.Nodes = append(g.Nodes, r.node(f.bytes()))
		case 5:
			g.Initializers = append(g.Initializers, r.tensor(f.bytes()))
		case 11:
			g.Inputs = append(g.Inputs, r.valueInfo(f.bytes()))
		case 12:
			g.Outputs = append(g.Outputs, r.valueInfo(f.bytes()))
		case 15:
			g.Initializers = append(g.Initializers, r.sparseTensor(f.bytes()))
		}
	}
	r.nesting--
	return g
}

func (r *reader) function(data []byte) *Function {
	fn := &Function{Opsets: Opsets{}}
	for f := range r.fields(data) {
		switch f.number {
		case 1:
			fn.Name = f.text()
		case 4:
			fn.Inputs = append(fn.Inputs, f.text())
		case 5:
			fn.Outputs = append(fn.Outputs, f.text())
		case 6:
			fn.Attributes = append(fn.Attributes, f.text())
		case 7:
			fn.Nodes = append(fn.Nodes, r.node(f.bytes()))
		case 9:
			r.addOpset(fn.Opsets, f.bytes())
		case 10:
			fn.Domain = domainIn(f)
		case 11:
			fn.Defaults = append(fn.Defaults, r.attribute(f.bytes()))
		case 13:
			fn.Overload = f.text()
		}
	}
	return fn
}

func (r *reader) node(data []byte) *Node {
	n := &Node{}
	for f := range r.fields(data) {
		switch f.number {
		case 1:
			n.Inputs = append(n.Inputs, f.text())
		case 2:
			n.Outputs = append(n.Outputs, f.text())
		case 3:
			n.Name = f.text()
		case 4:
			n.Op = f.text()
		case 5:
			n.Attributes = append(n.Attributes, r.attribute(f.bytes()))
		case 7:
			n.Domain = domainIn(f)
		case 8:
			n.Overload = f.text()
		}
	}
	return n
}

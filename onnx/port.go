package onnx

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/onnx/internal/weights"
	"github.com/tenon-ml/tenon/onnx/internal/wire"
)

// Port is an input or an output, as the file declares it.
type Port struct {
	Name string
	// DType is 0 if the file does not say.
	DType tenon.DType
	// Sizes has [tenon.Auto] for an axis of any size. It is nil if the file does not give the rank.
	Sizes []int
	// Names has the file's name for each axis, or "". [tenon.Name] makes an axis of it.
	Names []string
	// Type is "" for a tensor of numbers, and otherwise as ONNX spells it: "tensor(string)", "seq(map(int64,float))".
	// The fields above then describe the tensors or the numbers within. See [Model.RunValues].
	Type string
	// Keys has the classes of a classifier's sequence of maps, with integers in decimal. Sizes is then that of
	// the tensor that [Model.Run] gives for it.
	Keys []string
}

// port also has the declaration that values are checked against.
type port struct {
	Port
	declared wire.ValueInfo
}

// String gives `"input_ids" {batch,?,384,i64}`.
func (p Port) String() string { return strconv.Quote(p.Name) + " " + p.expected() }

func (p Port) expected() string {
	switch {
	case p.Type == "":
		return p.shape()
	case len(p.Sizes) == 0:
		return p.Type
	}
	return p.Type + " " + p.shape()
}

func (p Port) shape() string {
	var parts []string
	for i, size := range p.Sizes {
		switch {
		case size != tenon.Auto:
			parts = append(parts, strconv.Itoa(size))
		case i < len(p.Names) && p.Names[i] != "":
			parts = append(parts, strings.Trim(strconv.Quote(p.Names[i]), `"`))
		default:
			parts = append(parts, "?")
		}
	}
	if p.Sizes == nil {
		parts = append(parts, "...")
	}
	if p.DType != 0 {
		parts = append(parts, p.DType.String())
	}
	return "{" + strings.Join(parts, ",") + "}"
}

func portFor(name string, s tenon.Shape) *port {
	sizes := append([]int{}, s.Sizes()...)
	return &port{Port: Port{Name: name, DType: s.DType(), Sizes: sizes, Names: make([]string, s.Rank())}}
}

func declaredPort(info wire.ValueInfo) (p *port, err error) {
	p = &port{Port{Name: info.Name}, info}
	if info.IsOpaque {
		return p, errors.New("a sparse tensor or an opaque value is not supported here")
	}
	if len(info.Containers) > 0 || info.Type == wire.StringType {
		p.Type = info.TypeName()
	}
	if info.Type != 0 && info.Type != wire.StringType {
		p.DType, err = weights.DType(info.Type)
		if err != nil {
			return p, err
		}
	}
	if len(info.Dims) > tenon.MaxRank {
		return p, fmt.Errorf("it has %d axes, and the limit is %d", len(info.Dims), tenon.MaxRank)
	}
	if info.HasShape {
		p.Sizes = []int{}
	}
	for _, d := range info.Dims {
		p.Sizes, p.Names = append(p.Sizes, int(min(d.Size, math.MaxInt))), append(p.Names, d.Name)
	}
	return p, nil
}

// setKeys takes those of a ZipMap, or nil.
func (p *port) setKeys(keys any) {
	switch keys := keys.(type) {
	case []string:
		p.Keys = keys
	case []int64:
		for _, key := range keys {
			p.Keys = append(p.Keys, strconv.FormatInt(key, 10))
		}
	default:
		return
	}
	p.DType, p.Sizes, p.Names = tenon.F32, []int{tenon.Auto, len(p.Keys)}, []string{"", ""}
}

func (p *port) isOptional() bool {
	return len(p.declared.Containers) > 0 && p.declared.Containers[0].Kind == wire.Optional
}

func clonePorts(ports []*port) (cloned []Port) {
	for _, original := range ports {
		p := original.Port
		p.Sizes, p.Names, p.Keys = slices.Clone(p.Sizes), slices.Clone(p.Names), slices.Clone(p.Keys)
		cloned = append(cloned, p)
	}
	return cloned
}

// accept checks t against the declaration, and returns it without names.
func (p Port) accept(t tenon.Tensor) (tenon.Tensor, error) {
	if err := t.Err(); err != nil {
		return t, err
	}
	given := t
	if slices.ContainsFunc(t.SymbolicShape().Names(), func(a tenon.Axis) bool { return a != tenon.Unnamed }) {
		if order := p.orderIn(t.SymbolicShape()); order != nil {
			t = t.Permute(order...)
		}
		t = t.Named(slices.Repeat([]tenon.Axis{tenon.Unnamed}, t.Rank())...)
	}
	switch {
	case p.DType != 0 && p.DType != t.DType():
		return t, fmt.Errorf("%w: got %v, expected %s", tenon.ErrDType, given.SymbolicShape(), p.shape())
	case p.Sizes != nil && !p.fits(t):
		return t, fmt.Errorf("%w: got %v, expected %s", tenon.ErrShape, given.SymbolicShape(), p.shape())
	}
	return t, nil
}

// fits reads only the sizes that are declared, so that the others may vary in the caller's trace.
func (p Port) fits(t tenon.Tensor) bool {
	if t.Rank() != len(p.Sizes) {
		return false
	}
	for i, declared := range p.Sizes {
		if declared != tenon.Auto && declared != t.Size(tenon.Axis(i)) {
			return false
		}
	}
	return true
}

// orderIn finds each declared axis in s: the named ones by name, and the others in the order that
// is left. It returns nil if s lacks one of the names.
func (p Port) orderIn(s tenon.Shape) []tenon.Axis {
	if len(p.Names) != s.Rank() {
		return nil
	}
	var rest []tenon.Axis
	for i, name := range s.Names() {
		if !slices.Contains(p.Names, name.String()) {
			rest = append(rest, tenon.Axis(i))
		}
	}
	order := make([]tenon.Axis, len(p.Names))
	for i, name := range p.Names {
		at := slices.IndexFunc(s.Names(), func(a tenon.Axis) bool { return a.String() == name })
		switch {
		case name == "" && len(rest) > 0:
			order[i], rest = rest[0], rest[1:]
		case at < 0 || slices.Index(p.Names, name) != i:
			return nil
		default:
			order[i] = tenon.Axis(at)
		}
	}
	return order
}

// named gives t the declared names, if it has the declared rank. A name that repeats goes to its first axis.
func (p Port) named(t tenon.Tensor) tenon.Tensor {
	if len(p.Names) != t.Rank() {
		return t
	}
	axes := make([]tenon.Axis, len(p.Names))
	for i, name := range p.Names {
		axes[i] = tenon.Name(name)
		if slices.Contains(axes[:i], axes[i]) {
			axes[i] = tenon.Unnamed
		}
	}
	return t.Named(axes...)
}

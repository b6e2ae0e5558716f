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
}

// String gives `"input_ids" {batch,?,384,i64}`.
func (p Port) String() string { return strconv.Quote(p.Name) + " " + p.shape() }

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

func portFor(name string, s tenon.Shape) Port {
	return Port{name, s.DType(), append([]int{}, s.Sizes()...), make([]string, s.Rank())}
}

func declaredPort(info wire.ValueInfo) (p Port, err error) {
	p.Name = info.Name
	if info.NotTensor {
		return p, errors.New("a sequence, a map or an optional value is not supported here, only a tensor")
	}
	if info.Type != 0 {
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

func clonePorts(ports []Port) []Port {
	cloned := slices.Clone(ports)
	for i, p := range cloned {
		cloned[i].Sizes, cloned[i].Names = slices.Clone(p.Sizes), slices.Clone(p.Names)
	}
	return cloned
}

// accept checks t against the declaration, and returns it without names.
func (p Port) accept(t tenon.Tensor) (tenon.Tensor, error) {
	if err := t.Err(); err != nil {
		return t, err
	}
	given := t.SymbolicShape()
	if slices.ContainsFunc(given.Names(), func(a tenon.Axis) bool { return a != tenon.Unnamed }) {
		if order := p.orderIn(given); order != nil {
			t = t.Permute(order...)
		}
		t = t.Named(slices.Repeat([]tenon.Axis{tenon.Unnamed}, t.Rank())...)
	}
	switch {
	case p.DType != 0 && p.DType != t.DType():
		return t, fmt.Errorf("%w: got %v, expected %s", tenon.ErrDType, given, p.shape())
	case p.Sizes != nil && !p.fits(t):
		return t, fmt.Errorf("%w: got %v, expected %s", tenon.ErrShape, given, p.shape())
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

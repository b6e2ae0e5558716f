package tenon

import (
	"math"
	"strconv"
	"strings"
	"sync"

	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

// Axis is a position (negative counts from the end) or a name made by [Name].
type Axis int

const (
	// Unnamed stands for "no name".
	Unnamed Axis = 1<<20 + iota
	// Keep among a reduction's axes keeps the reduced axes with size 1.
	Keep

	firstName
)

// Auto stands for one size that Reshape, SplitAxis or Split works out.
const Auto = -1

// End stands for the size of the axis, as the end of a slice.
const End = math.MaxInt

// MaxRank is the most axes that a tensor can have.
const MaxRank = 8

var axisNames = struct {
	sync.RWMutex
	axes  map[string]Axis
	names []string
}{axes: map[string]Axis{}}

// Name returns the axis with the given name. Equal strings give equal axes, and a
// blank one gives [Unnamed]. Names last as long as the process.
func Name(name string) Axis {
	if strings.TrimSpace(name) == "" {
		return Unnamed
	}
	axisNames.Lock()
	defer axisNames.Unlock()
	a, ok := axisNames.axes[name]
	if !ok {
		name = strings.Clone(name)
		a = firstName + Axis(len(axisNames.names))
		axisNames.axes[name] = a
		axisNames.names = append(axisNames.names, name)
	}
	return a
}

func (a Axis) name() (string, bool) {
	if a < firstName {
		return "", false
	}
	axisNames.RLock()
	defer axisNames.RUnlock()
	if int(a-firstName) >= len(axisNames.names) {
		return "", false
	}
	return axisNames.names[a-firstName], true
}

// String returns the name, or the position as a number.
func (a Axis) String() string {
	switch a {
	case Unnamed:
		return "Unnamed"
	case Keep:
		return "Keep"
	}
	if name, ok := a.name(); ok {
		return name
	}
	return strconv.Itoa(int(a))
}

// Dim is a name and a size. Make one with [Axis.Of] or [Axis.Sized].
type Dim struct {
	size        int
	formula     *symbolic.Formula // of a size that varies
	name        Axis
	shardedOver uint8 // 0, or one more than the position of an axis of a mesh
}

// Of pairs a name, or [Unnamed], with a size.
func (a Axis) Of(size int) Dim { return Dim{name: a, size: size} }

func (d Dim) named() bool { return d.name != Unnamed }

// String gives "seq=128", or "128" without a name.
func (d Dim) String() string {
	text := strconv.Itoa(d.size)
	if d.named() {
		text = d.name.String() + "=" + text
	}
	if d.shardedOver != 0 {
		text += "!"
	}
	return text
}

// Offset is an axis and a start that is known only at run time. Make one with [Axis.At].
type Offset struct {
	axis  Axis
	start Tensor
}

// At pairs an axis with a start: an integer tensor of rank 0.
func (a Axis) At(start Tensor) Offset { return Offset{a, start} }

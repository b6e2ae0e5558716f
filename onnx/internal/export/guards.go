package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/compile/traced"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

// A file cannot be traced again, so each guard of its trace becomes a check that fails the run. That is all it takes
// for the file to give no wrong result. But the export is refused too if the user has asked for sizes that the
// function takes and the file would not.

// Variable is a size that varies.
type Variable struct {
	Name       string
	Example    int
	Min, Max   int // Max is 0 for no limit
	MultipleOf int
}

func (v Variable) allows(value int) bool {
	return value >= v.Min && value <= cmp.Or(v.Max, math.MaxInt) && value%v.MultipleOf == 0
}

// mostSizesTried bounds the search for a size that fails a guard. A guard that only more would fail is still checked.
const mostSizesTried = 1 << 12

// near returns the first allowed value, in order of distance from a size, that is wanted.
func (v Variable) near(from int, wanted func(value int) bool) (value int, ok bool) {
	from = max(min(from, cmp.Or(v.Max, from)), v.Min) / v.MultipleOf
	try := func(multiple int) bool {
		value = multiple * v.MultipleOf
		return v.allows(value) && wanted(value)
	}
	for distance := range mostSizesTried {
		if try(from+distance) || try(from-distance) {
			return value, true
		}
	}
	for far := mostSizesTried; far < math.MaxInt32/v.MultipleOf/2; far *= 2 {
		if try(from + far) {
			return value, true
		}
	}
	return value, try(v.Max/v.MultipleOf) || try((v.Min+v.MultipleOf-1)/v.MultipleOf)
}

type trace struct {
	*traced.Function
	variables []size
	guards    []symbolic.Guard
}

// record traces the function at some values of the variables, which are plain numbers if exact is set.
func (r *Request) record(ctx context.Context, values []int, exact bool) (*trace, error) {
	var names []string
	for _, v := range r.Variables {
		names = append(names, v.Name)
	}
	table, variables := symbolic.NewExportTable(names, values)
	defer table.Close()
	if exact {
		variables = symbolic.Constants(values)
	}
	sizes := make([][]size, len(r.Inputs))
	for i, input := range r.Inputs {
		sizes[i] = symbolic.Constants(input.Sizes)
		for axis, variable := range input.Variables {
			if variable >= 0 {
				sizes[i][axis] = variables[variable]
			}
		}
	}
	function, err := traced.Record(ctx, r.Function, r.Argument, table, sizes)
	return &trace{function, variables, table.Close()}, err
}

// growths are what the example's sizes are multiplied by, in turn. A trace fixes a size that comes to 0 or 1,
// as a small example's may after a few strides.
var growths = []int{1, 4, 32}

// trace returns a trace that serves all the sizes that were asked for.
func (r *Request) trace(ctx context.Context) (*trace, error) {
	var first error
	for _, growth := range growths {
		values := make([]int, len(r.Variables))
		for i, v := range r.Variables {
			var ok bool
			values[i], ok = v.near(max(v.Example, 1)*growth, func(value int) bool { return value >= symbolic.Least })
			if !ok {
				return nil, fault.New(fault.ErrValue, "the limits of axis %q leave it no size above 1", v.Name)
			}
		}
		t, err := r.record(ctx, values, false)
		if err == nil {
			err = r.judge(ctx, t, values)
		}
		if err == nil {
			return t, nil
		}
		first = cmp.Or(first, err)
		if len(values) == 0 || ctx.Err() != nil {
			break
		}
	}
	return nil, first
}

// judge returns an error for the first guard that keeps out sizes which the function takes.
func (r *Request) judge(ctx context.Context, t *trace, values []int) error {
	for _, guard := range t.guards {
		for i, v := range r.Variables {
			other := slices.Clone(values)
			fails := func(value int) bool {
				other[i] = value
				for j, tied := range t.variables {
					if j != i && tied.Varies() {
						other[j] = tied.Resolved().At(other)
					}
				}
				return !symbolic.Hold([]symbolic.Guard{guard}, other)
			}
			if _, found := v.near(values[i], fails); !found {
				continue
			}
			// Where the function fails too, the file is right to, unless that leaves the axis only one size.
			_, _, relation := guard.Sides()
			if _, err := r.record(ctx, other, true); err == nil || relation == "==" && !t.variables[i].Varies() {
				return guardError(guard, v, other[i])
			}
		}
	}
	return ctx.Err()
}

func guardError(guard symbolic.Guard, v Variable, value int) error {
	left, right, relation := guard.Sides()
	remedy := "give the axis a Min or a Max"
	switch {
	case relation != "==":
	case strings.Contains(guard.String(), "/"):
		remedy = "give the axis a MultipleOf, or leave it fixed"
	case varies(left) && varies(right):
		remedy = "give the axes one name"
	default:
		remedy = "read the size with SymbolicSize, or leave the axis fixed"
	}
	return &fault.Fault{
		Kind:   errors.ErrUnsupported,
		Source: &fault.Source{Op: "Export", Line: guard.Line},
		Message: fmt.Sprintf("axis %q cannot have the size %d in the file, because this line needs %v; %s",
			v.Name, value, guard, remedy),
	}
}

// Package plan turns a graph into steps over buffers: it chooses what fuses, what
// is stored and in which layout, and where it lies in one arena. It runs nothing.
package plan

import "github.com/tenon-ml/tenon/internal/graph/ir"

// Plan is a graph ready for a back end.
type Plan struct {
	Buffers    []Buffer
	Steps      []Step
	ArenaBytes int

	// Reused lists the writable inputs that the plan takes over. No step before FirstOverwrite writes to one.
	Reused         []Reuse
	FirstOverwrite int

	extents []extentRule // from Extent 1 on
}

// Role says where a buffer's memory comes from.
type Role uint8

// The roles.
const (
	Input   Role = iota // Index is the parameter's number
	Output              // Index is the output's number
	Temp                // Offset is its place in the arena
	Literal             // in Data: the one element of a constant, or what the engine puts there for an ir.Derived
)

// Buffer is the memory of one stored node.
type Buffer struct {
	Role   Role
	Index  int
	Offset int
	Bytes  int
	Data   []byte
	Node   *ir.Node
}

// Step is one pass over memory: a Loop, a Product or a Call.
type Step struct {
	Node  *ir.Node   // the value that it writes
	Fused []*ir.Node // all that it computes, in order

	Loop    *Loop
	Product Product
	Call    *Call

	Algorithm Algorithm // set by selection, unless no generated code runs the step
	Twin      bool      // it is a loop that runs at the same time as the one before it
}

// Call is one operation by itself. Each access has the axes of its own node. An
// argument may have a narrower type than the operation, which widens it. A Reshape is a copy.
type Call struct {
	Def  ir.Def
	Args []Operand
	Out  Access // in row-major order, except for a copy or attention

	// Needed is as Loop has it, along the axes of the first argument: for attention, a sort or a running total.
	Needed []Extent

	// Spare is 0, or an empty buffer of a CheckIndex. If the check changes no index, its step may then point Out's
	// buffer at the argument's memory, and keep the buffer's own in the spare one for a later run.
	Spare int

	Results []Operand // of a tuple, in place of Out: each is a whole buffer in row-major order
}

// outputs returns the accesses that the call writes through.
func (c *Call) outputs() []*Access {
	if !c.Def.IsTuple() {
		return []*Access{&c.Out}
	}
	outputs := make([]*Access, len(c.Results))
	for i := range outputs {
		outputs[i] = &c.Results[i].Access
	}
	return outputs
}

// Kind names the step for people.
func (s *Step) Kind() string {
	switch {
	case s.Product != nil:
		return s.Product.kind()
	case s.Call != nil && s.Call.Def.Op == ir.Reshape:
		return "copy"
	case s.Call != nil:
		return s.Call.Def.Op.String()
	case s.Loop.Reduced > 0:
		return "rows"
	}
	return "loop"
}

// OnPortable reports whether, after selection, the step is left to package portable. A branch or a loop never is.
func (s *Step) OnPortable() bool {
	return s.Algorithm == nil && s.Call != nil && !s.Call.Def.Op.IsControl()
}

func (s *Step) accesses() []*Access {
	var all []*Access
	switch {
	case s.Product != nil:
		parts := s.Product.Parts()
		all = append(parts.Epilogue.accesses(), &parts.A.Access, &parts.B.Access)
		if m := s.source(); m != nil {
			all = append(append(all, m.Epilogue.accesses()...), &m.A.Access, &m.B.Access)
		}
	case s.Loop != nil:
		all = s.Loop.accesses()
	default:
		all = s.Call.outputs()
		for i := range s.Call.Args {
			all = append(all, &s.Call.Args[i].Access)
		}
	}
	return withIndices(all)
}

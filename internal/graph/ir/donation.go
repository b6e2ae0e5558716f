package ir

import "github.com/tenon-ml/tenon/internal/runtime/memory"

// NewDonation returns an alias of donor that lets a call end them both and reuse their memory.
func NewDonation(donor *Node) *Node {
	n := Alias(donor)
	n.donor = donor
	return n
}

// IsDonation reports whether NewDonation made n.
func (n *Node) IsDonation() bool { return n.donor != nil }

// EndDonation ends a donation and its donor, and leaves any other node alone.
func (n *Node) EndDonation() {
	if n.IsDonation() {
		n.donor.End(n.Source)
		n.End(n.Source)
	}
}

// DonatedHolds returns how many holds on buffer EndDonation would give up.
func (n *Node) DonatedHolds(buffer *memory.Buffer) (holds int) {
	for _, each := range []*Node{n, n.donor} {
		if each.state.Load().buffer == buffer {
			holds++
		}
	}
	return holds
}

// MakeWritable lets a plan overwrite a Param that nothing uses yet.
func (n *Node) MakeWritable() { n.Ints = []int{n.Ints[0], 1} }

// Writable reports whether the definition is of a Param after MakeWritable.
func (d *Def) Writable() bool { return d.Op == Param && len(d.Ints) > 1 }

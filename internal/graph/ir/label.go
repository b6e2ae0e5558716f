package ir

import "github.com/tenon-ml/tenon/internal/base/fault"

// Label names n and the nodes under it that have no name. It keeps to the
// traced ones, since other goroutines may be using the rest.
func Label(n *Node, name string) {
	var original, labelled *fault.Source
	for pending := append(make([]*Node, 0, 16), n); len(pending) > 0 && name != ""; {
		n, pending = pending[len(pending)-1], pending[:len(pending)-1]
		if !n.Traced() || n.Op == Param || n.Source == nil || n.Source.Label != "" {
			continue
		}
		if n.Source != original {
			original, labelled = n.Source, new(*n.Source)
			labelled.Label = name
		}
		n.Source, pending = labelled, append(pending, n.Args()...)
	}
}

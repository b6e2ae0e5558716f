package ir

// DerivedAttrs says how to compute a Derived constant, which is done once, before any run.
type DerivedAttrs struct {
	Recipe *Func
	Params []int // for each of the recipe's Params, the number of the graph's
}

func (a DerivedAttrs) appendKey(key []byte) []byte {
	return AppendInts(a.Recipe.AppendKey(key), a.Params)
}

// NewDerived returns a leaf with n's value, which must depend on no leaves but Params and literals.
func NewDerived(n *Node) *Node {
	recipe, params := Close(nil, []*Node{n}, func(*Node) bool { return true })
	attrs := DerivedAttrs{Recipe: recipe}
	for _, param := range params {
		attrs.Params = append(attrs.Params, param.ParamIndex())
	}
	return New(Def{Op: Derived, DType: n.DType, Dims: n.Dims, Attrs: attrs})
}

// Derivation returns the attributes of a Derived.
func (d *Def) Derivation() DerivedAttrs { return d.Attrs.(DerivedAttrs) }

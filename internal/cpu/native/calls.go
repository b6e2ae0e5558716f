package native

import (
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// template is the generated form of an operation that runs by itself.
type template struct {
	fits func(call *plan.Call) bool
	step func(g *generator, call *plan.Call) run.Step
}

var templates = map[ir.Op]template{
	ir.Attention:     {attentionFits, (*generator).eitherAttentionStep},
	ir.AttentionGrad: {func(*plan.Call) bool { return true }, (*generator).attentionGradStep}, // see Keeps
	ir.Scatter:       {scatterFits, (*generator).scatterStep},
	ir.Sort:          {sortFits, (*generator).sortStep},
	ir.ArgSort:       {sortFits, (*generator).sortStep},
	ir.Cumulative:    {scanFits, (*generator).scanStep},
	ir.FFT:           {fourierFits, (*generator).fourierStep},
}

func hasTemplate(call *plan.Call) bool {
	t, ok := templates[call.Def.Op]
	return ok && t.fits(call)
}

// Keeps reports whether a composite that only generated code can run whole needs no decomposition.
func (*Backend) Keeps(n *ir.Node) bool { return n.Op == ir.AttentionGrad && hasAttentionGrad(n) }

package engine

import (
	"fmt"
	"strings"

	"github.com/tenon-ml/tenon/internal/compile/dump"
	"github.com/tenon-ml/tenon/internal/compile/machine"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/rewrite"
	"github.com/tenon-ml/tenon/internal/cpu/native"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// The stages that can be dumped, other than the passes.
const (
	graphStage = "graph"
	planStage  = "plan"
	codeStage  = "code"
)

// dumpGraph prints the graph before its passes, or refuses a request for a stage that there is not.
func dumpGraph(g *ir.Graph, passes []rewrite.Pass) error {
	if !dump.Enabled() {
		return nil
	}
	stages := []string{graphStage}
	for _, pass := range passes {
		stages = append(stages, pass.Name)
	}
	if err := dump.Check(append(stages, planStage, codeStage)); err != nil {
		return err
	}
	dump.Stage(graphStage, g)
	return nil
}

// dumpPlan prints a plan whose steps have their algorithms, and the code for those.
func dumpPlan(p *plan.Plan, m *machine.Description) error {
	dump.Stage(planStage, p)
	if !dump.Wanted(codeStage) {
		return nil
	}
	var code strings.Builder
	for i := range p.Steps {
		listing, err := native.Listing(&p.Steps[i], m)
		if err != nil {
			return err
		}
		fmt.Fprintf(&code, "step %d\n%s", i, listing)
	}
	dump.Stage(codeStage, code.String())
	return nil
}

package pretrained

import (
	"maps"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/adapt"
	"github.com/tenon-ml/tenon/models/lora"
)

// Adapt has each later [Weights.Fill] make an adapter's changes to what it fills, but for embeddings, which may be
// tied. It comes before [Weights.Rename], and [Weights.CheckAdapted] comes last.
func (w *Weights) Adapt(a lora.Adapter) (err error) {
	w.changes, err = adapt.Changes(a)
	return err
}

func (w *Weights) makeChanges(tree any) (err error) {
	if len(w.changes) == 0 {
		return nil
	}
	l := adapt.Of(tree)
	l.Own = func(name string) string {
		for _, rename := range w.renames {
			name = rename(name)
		}
		return name
	}
	l.Fix(func(name string) bool { return l.Modules[name].Table != nil })
	maps.DeleteFunc(l.Modules, func(_ string, m adapt.Module) bool { return m.Table != nil })
	w.changes, err = l.Make(w.changes, nil)
	return err
}

// CheckAdapted names a change that Fill has not made, unless its name has one of the parts that are not run.
func (w *Weights) CheckAdapted(unused ...string) error {
	return adapt.RefuseLeft(slices.DeleteFunc(w.changes, func(c adapt.Change) bool {
		return slices.ContainsFunc(unused, func(part string) bool { return strings.Contains(c.Weight, part) })
	}))
}

// Provide puts a tensor in the place of the checkpoint's own, which may be missing. It comes after [Weights.Rename].
func (w *Weights) Provide(name string, t tenon.Tensor) {
	w.stored[name], w.provided[name] = name, t
}

// headClasses gives the end of transformers' class for each of PEFT's tasks that brings a head.
var headClasses = map[string]string{
	"SEQ_CLS": "ForSequenceClassification", "TOKEN_CLS": "ForTokenClassification", "QUESTION_ANS": "ForQuestionAnswering",
}

// AdapterHead returns the weight of the last layer of an adapter's own head, if it has one.
func AdapterHead(a lora.Adapter) (_ tenon.Tensor, found bool) {
	for _, name := range []string{"classifier.weight", "classifier.out_proj.weight", "qa_outputs.weight"} {
		if t := a.Weights[name]; t != (tenon.Tensor{}) && t.Rank() == 2 {
			return t, true
		}
	}
	return tenon.Tensor{}, false
}

// With returns what a model is with an adapter, which may bring a head that the checkpoint lacks.
func (k Kind) With(a lora.Adapter) Kind {
	head, found := AdapterHead(a)
	class := headClasses[a.Config.Task]
	if k.IsViT() {
		class = "ForImageClassification"
	} else if packages[k.Type] != "bert" {
		return k
	}
	if found && class != "" {
		return k.WithHead(class, head.Size(0))
	}
	return k
}

// WithHead returns what a model is with a new head, whose class ends as given, as in "ForTokenClassification".
func (k Kind) WithHead(class string, labels int) Kind {
	family, _, _ := strings.Cut(strings.TrimSuffix(k.Class, "Model"), "For")
	k.Class, k.Labels, k.NewHead = family+class, labels, true
	return k
}

package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon/internal/base/shards"
)

// usualQuantization is the one that llama.cpp takes if it is given none.
const usualQuantization = "Q4_K_M"

// GGUFFiles returns the name of the model's GGUF file with a quantisation, such as "Q4_K_M" in any case, or the names
// of all its parts in order. It downloads none of them: see [Model.Path]. A file's own name picks it too.
// If no file fits, or several do, the error lists the choices.
//
// Without a quantisation it picks the only GGUF model, or else Q4_K_M. It then returns no names and no error if the
// model has safetensors or PyTorch weights, or is not known to have a GGUF file.
func (m *Model) GGUFFiles(ctx context.Context, quantization string) ([]string, error) {
	files := m.localFiles(quantization == "")
	var unlisted error // why files may not be all of them
	if m.repo != nil && (quantization != "" || !hasOtherWeights(files)) {
		var all []string
		if all, unlisted = m.repo.allFiles(ctx); unlisted == nil {
			files = all
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	choices := ggufModels(files)
	if quantization == "" && (len(choices) == 0 || hasOtherWeights(files)) {
		return nil, nil
	}
	if quantization == "" && len(choices) == 1 && unlisted == nil {
		return choices[0].parts, nil
	}
	quantization = cmp.Or(quantization, usualQuantization)
	var err error
	switch fitting := bestFits(choices, quantization); {
	case len(fitting) == 1:
		return fitting[0].parts, nil
	case len(fitting) > 1:
		err = fmt.Errorf("several GGUF files fit %.100q; after a colon, give one of %s",
			quantization, describe(fitting, ggufModel.fileName))
	case unlisted != nil && len(choices) == 0:
		err = fmt.Errorf("GGUF file for %.100q: %w", quantization, unlisted)
	case unlisted != nil:
		err = fmt.Errorf("GGUF file for %.100q: %w; the cache has %s",
			quantization, unlisted, describe(choices, ggufModel.label))
	case len(choices) == 0:
		err = errors.New("has no GGUF file, so it takes no quantisation after its name")
	default:
		err = fmt.Errorf("no GGUF file for %.100q; after a colon, give one of %s",
			quantization, describe(choices, ggufModel.label))
	}
	return nil, fmt.Errorf("hub: model %q: %w", m.name, hideNotExist(err))
}

func isGGUF(file string) bool { return strings.EqualFold(path.Ext(file), ".gguf") }

func hasOtherWeights(files []string) bool {
	return slices.ContainsFunc(files, func(file string) bool {
		file = strings.TrimSuffix(file, ".index.json")
		return file == "model.safetensors" || file == "pytorch_model.bin"
	})
}

// ggufModel is one file, or all the parts of one.
type ggufModel struct {
	stem  string // the path without the part's number and the extension
	parts []string
}

var quantizationInName = regexp.MustCompile(`(?i)(?:^|[-._/])((?:UD-)?(?:[IT]?Q\d\w*|BF16|FP?16|FP?32|MXFP4\w*))\b`)

func (g ggufModel) fileName() string { return g.parts[0] }

// label returns the quantisation in the name, if it has one.
func (g ggufModel) label() string {
	matches := quantizationInName.FindAllStringSubmatch(g.stem, -1)
	if matches == nil {
		return g.fileName()
	}
	return strings.ToUpper(matches[len(matches)-1][1])
}

// isCompanion recognises what is published beside a model: an image encoder, a draft head or an importance matrix.
func (g ggufModel) isCompanion() bool {
	name := strings.ToLower(path.Base(g.stem))
	return strings.Contains(name, "mmproj") || strings.HasPrefix(name, "mtp-") || strings.HasPrefix(name, ".") ||
		strings.Contains(name, "imatrix") && !quantizationInName.MatchString(name)
}

// ggufModels takes the whole file where the same model is there in parts as well.
func ggufModels(files []string) (models []ggufModel) {
	seen := map[string]int{}
	for _, file := range slices.Sorted(slices.Values(files)) {
		if !isGGUF(file) {
			continue
		}
		model := ggufModel{stem: strings.TrimSuffix(file, path.Ext(file)), parts: []string{file}}
		if names, isPart := shards.ParseGGUFPart(file); isPart {
			if _, known := seen[names.Stem]; known {
				continue
			}
			model = ggufModel{stem: names.Stem}
			for i := range names.Count {
				model.parts = append(model.parts, names.Path(i))
			}
		}
		if i, known := seen[model.stem]; known {
			models[i] = model
		} else if !model.isCompanion() {
			seen[model.stem] = len(models)
			models = append(models, model)
		}
	}
	return models
}

// bestFits returns the models that fit by the strictest rule that any does.
func bestFits(models []ggufModel, wanted string) []ggufModel {
	// An underscore does not end a quantisation, or Q4_K would fit Q4_K_M.
	inName, err := regexp.Compile(`(?i)(^|[-._/])` + regexp.QuoteMeta(wanted) + `($|[-./])`)
	for _, fits := range []func(ggufModel) bool{
		func(g ggufModel) bool { return strings.EqualFold(g.fileName(), wanted) },
		func(g ggufModel) bool { return strings.EqualFold(g.label(), wanted) },
		func(g ggufModel) bool { return err == nil && inName.MatchString(g.stem) },
		func(g ggufModel) bool { return err == nil && inName.MatchString(g.fileName()) },
	} {
		if fitting := slices.DeleteFunc(slices.Clone(models), func(g ggufModel) bool { return !fits(g) }); len(fitting) > 0 {
			return fitting
		}
	}
	return nil
}

// mostChoices keeps an error to a few lines.
const mostChoices = 40

func describe(models []ggufModel, name func(ggufModel) string) string {
	var names []string
	for _, model := range models {
		names = append(names, fmt.Sprintf("%.200q", name(model)))
	}
	slices.Sort(names)
	names = slices.Compact(names)
	if len(names) > mostChoices {
		names = append(names[:mostChoices], fmt.Sprintf("and %d more", len(names)-mostChoices))
	}
	return strings.Join(names, ", ")
}

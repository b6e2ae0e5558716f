package models_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon/models"
	"github.com/tenon-ml/tenon/models/internal/decoder"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
)

var update = flag.Bool("update", false, "rewrite the table of models in docs/models.md")

const (
	manual     = "../docs/models.md"
	tableStart = "<!-- This table is written by: go test ./models -run ModelTable -update -->\n"
	tableEnd   = "<!-- End of the table -->\n"
)

// families gives the table's rows their order and their names, which are all that the registries lack.
var families = []struct{ name, types string }{
	{
		"BERT, RoBERTa, XLM-R, CamemBERT, DistilBERT, MPNet, ELECTRA, DeBERTa-v2 and v3, ModernBERT, Nomic BERT",
		"bert roberta xlm-roberta camembert distilbert mpnet electra deberta-v2 modernbert nomic_bert",
	},
	{"Llama 2 and 3, SmolLM2, Mistral, Mixtral", "llama mistral mixtral"},
	{"Qwen 2 and 3", "qwen2 qwen3 qwen3_moe"},
	{"Qwen3.5", "qwen3_5 qwen3_5_text qwen3_5_moe qwen3_5_moe_text"},
	{"Gemma 2, 3 and 4", "gemma2 gemma3 gemma3_text gemma4 gemma4_text"},
	{"Phi-3, SmolLM3, Granite, LFM2", "phi3 smollm3 granite lfm2"},
	{"GPT-2", "gpt2"},
	{"T5 1.0 and 1.1, Flan-T5, mT5", "t5 mt5"},
	{"BART", "bart"},
	{"Whisper", "whisper"},
	{"ViT, DINOv2, ResNet, timm's ResNets", "vit dinov2 dinov2_with_registers resnet timm_wrapper"},
	{"CLIP, SigLIP", "clip clip_vision_model siglip siglip_vision_model"},
}

// heads has the kinds of transformers' classes, since the class in a config decides a model's tasks.
var heads = []string{
	"Model", "BartForSequenceClassification", "ForTokenClassification", "ForQuestionAnswering", "ForImageClassification",
}

// methods gives the method for each task.
var methods = map[string]string{
	"embed": "Embed", "rerank": "Rerank", "classify": "Classify", "entities": "Entities", "answer": "Answer",
	"generate": "Complete", "transcribe": "TranscribeFile",
}

// loaders gives each package's page, and the field of [models.Model] that has the type which its Load returns.
var loaders = map[string]struct{ page, field string }{
	"bert":    {"text.md", "Text"},
	"llama":   {"language-models.md", "Language"},
	"gpt2":    {"language-models.md", "Language"},
	"seq2seq": {"language-models.md#t5-and-bart", "Seq2Seq"},
	"whisper": {"speech.md", "Speech"},
	"vision":  {"images.md", "Vision"},
}

func asCode(names []string) string { return "`" + strings.Join(names, "`, `") + "`" }

func tasksOf(kinds []pretrained.Kind) (tasks []string) {
	for _, class := range heads {
		for _, kind := range kinds {
			kind.Class, kind.Labels = class, 1
			for _, task := range kind.Tasks() {
				if !slices.Contains(tasks, task) {
					tasks = append(tasks, task)
				}
			}
		}
	}
	return tasks
}

// callsFor names each function that loads a package's models, and after it the methods for the tasks.
func callsFor(t *testing.T, pkg string, tasks []string) string {
	var calls strings.Builder
	previous := ""
	for _, task := range tasks {
		load, field := "Load", loaders[pkg].field
		if pkg == "seq2seq" && task == "classify" {
			load, field = "LoadClassifier", "Classifier"
		}
		model, found := reflect.TypeFor[models.Model]().FieldByName(field)
		if !found {
			t.Fatalf("add package %s to loaders", pkg)
		}
		if _, found := model.Type.MethodByName(methods[task]); !found {
			t.Errorf("%v has no method %q for the task %s", model.Type, methods[task], task)
		}
		if load == previous {
			fmt.Fprintf(&calls, ", `%s`", methods[task])
		} else {
			fmt.Fprintf(&calls, "; `%s.%s`, then `%s`", pkg, load, methods[task])
		}
		previous = load
	}
	return strings.TrimPrefix(calls.String(), "; ")
}

func modelRow(t *testing.T, name string, kinds []pretrained.Kind) string {
	var types, inGGUF []string
	pkg := kinds[0].Package()
	for _, kind := range kinds {
		if kind.Package() != pkg {
			t.Errorf("package %q does not load %s", pkg, kind.Type)
		}
		types = append(types, kind.Type)
		for _, architecture := range slices.Sorted(maps.Keys(decoder.GGUFTypes)) {
			if pkg == "llama" && decoder.GGUFTypes[architecture] == kind.Type {
				inGGUF = append(inGGUF, architecture)
			}
		}
	}
	files := "safetensors, PyTorch"
	if inGGUF != nil {
		files += ", GGUF (" + asCode(inGGUF) + ")"
	}
	tasks := tasksOf(kinds)
	return fmt.Sprintf("| [%s](%s) | %s | %s | %s | %s |\n",
		name, loaders[pkg].page, asCode(types), files, callsFor(t, pkg, tasks), asCode(tasks))
}

func modelTable(t *testing.T) string {
	var rows, named []string
	var embedders []pretrained.Kind
	for _, family := range families {
		var kinds []pretrained.Kind
		for modelType := range strings.FieldsSeq(family.types) {
			kind, embedder := pretrained.Kind{Type: modelType}, pretrained.Kind{Type: modelType, Task: "embed"}
			kinds, named = append(kinds, kind), append(named, modelType)
			if embedder.Package() != kind.Package() {
				embedders = append(embedders, embedder)
			}
		}
		rows = append(rows, modelRow(t, family.name, kinds))
	}
	slices.Sort(named)
	if !slices.Equal(named, pretrained.ModelTypes()) {
		t.Errorf("families names\n%v, but the types that load are\n%v", named, pretrained.ModelTypes())
	}
	rows = slices.Insert(rows, 1, modelRow(t, "Decoders as embedders: Qwen3-Embedding, EmbeddingGemma", embedders))
	return "\n| Architecture | `model_type` | Files | In Go | Subcommands |\n|---|---|---|---|---|\n" +
		strings.Join(rows, "") + "\n"
}

func TestModelTableIsCurrent(t *testing.T) {
	page := strings.ReplaceAll(string(must(os.ReadFile(manual))), "\r\n", "\n")
	before, rest, _ := strings.Cut(page, tableStart)
	table, after, found := strings.Cut(rest, tableEnd)
	switch want := modelTable(t); {
	case found && *update:
		check(t, os.WriteFile(manual, []byte(before+tableStart+want+tableEnd+after), 0o600))
	case table != want:
		t.Errorf("%s is out of date; it must have\n%s%s%s", manual, tableStart, want, tableEnd)
	}
}

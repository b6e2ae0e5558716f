package tokenizer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A class is what a tokenizer class of transformers supplies when there is no tokenizer.json.
type class struct {
	file   string
	tokens map[string]any // the special tokens, by role
	frame  func(*tokenizerConfig) *frame
}

const endOfText = "<|endoftext|>"

var (
	bertTokens    = map[string]any{"unk": "[UNK]", "sep": "[SEP]", "pad": "[PAD]", "cls": "[CLS]", "mask": "[MASK]"}
	gpt2Tokens    = map[string]any{"unk": endOfText, "bos": endOfText, "eos": endOfText}
	strippingMask = addedToken{Content: "<mask>", LeftStrip: true}

	bertFrame    = fixedFrame("cls A sep", "cls A sep B:1 sep:1")
	robertaFrame = fixedFrame("cls A sep", "cls A sep sep B sep")
	xlmFrame     = fixedFrame("bos A eos", "bos A eos eos B eos")
	t5Frame      = fixedFrame("A eos", "A eos B eos")
)

func robertaTokens(unknown string, mask any) map[string]any {
	return map[string]any{
		"bos": "<s>", "eos": "</s>", "sep": "</s>", "cls": "<s>", "pad": "<pad>", "unk": unknown, "mask": mask,
	}
}

var classes = map[string]class{
	"Bert":    {"vocab.txt", bertTokens, bertFrame},
	"MPNet":   {"vocab.txt", robertaTokens("[UNK]", strippingMask), robertaFrame},
	"GPT2":    {"vocab.json", gpt2Tokens, askedFrame},
	"Roberta": {"vocab.json", robertaTokens("<unk>", "<mask>"), robertaFrame},
	"Whisper": {"vocab.json", gpt2Tokens, whisperFrame},
	"Qwen2":   {"vocab.json", map[string]any{"unk": endOfText, "eos": endOfText, "pad": endOfText}, askedFrame},
	"CLIP": {
		"vocab.json", map[string]any{"unk": endOfText, "bos": "<|startoftext|>", "eos": endOfText, "pad": endOfText},
		xlmFrame,
	},
	"XLMRoberta": {"sentencepiece.bpe.model", robertaTokens("<unk>", "<mask>"), xlmFrame},
	"Camembert":  {"sentencepiece.bpe.model", robertaTokens("<unk>", strippingMask), xlmFrame},
	"DebertaV2":  {"spm.model", bertTokens, bertFrame},
	"T5":         {"spiece.model", map[string]any{"eos": "</s>", "unk": "<unk>", "pad": "<pad>"}, t5Frame},
	"Siglip":     {"spiece.model", map[string]any{"eos": "</s>", "unk": "<unk>"}, t5Frame},
	"Llama":      {"tokenizer.model", map[string]any{"unk": "<unk>", "bos": "<s>", "eos": "</s>"}, askedFrame},
	"":           {"tokenizer.model", nil, askedFrame},
}

// sameClasses are other names for a class.
var sameClasses = map[string]string{
	"DistilBert": "Bert", "Electra": "Bert", "MobileBert": "Bert", "ConvBert": "Bert", "SqueezeBert": "Bert",
	"Bart": "Roberta", "MT5": "T5",
}

// classOfModel is AutoTokenizer's choice for a model whose files name no class.
var classOfModel = map[string]string{
	"bert": "Bert", "distilbert": "Bert", "electra": "Bert", "mobilebert": "Bert", "nomic_bert": "Bert",
	"mpnet": "MPNet", "gpt2": "GPT2", "roberta": "Roberta", "bart": "Roberta", "xlm-roberta": "XLMRoberta",
	"camembert": "Camembert", "deberta-v2": "DebertaV2", "t5": "T5", "mt5": "T5", "whisper": "Whisper",
	"clip": "CLIP", "siglip": "Siglip", "qwen2": "Qwen2", "qwen3": "Qwen2",
}

// takesFileAsItIs reports whether AutoTokenizer uses no class for a model type, unless one is declared.
func takesFileAsItIs(modelType string) bool { return modelType == "llama" || distrustsClass(modelType) }

// distrustsClass reports whether AutoTokenizer ignores the class that a type of model declares.
func distrustsClass(modelType string) bool {
	return slices.Contains([]string{"mistral", "mixtral", "ministral", "phi3", "modernbert"}, modelType)
}

func tokenizerClass(declared string, model modelConfig) string {
	switch {
	case distrustsClass(model.Type):
		return ""
	case model.Type == "qwen2":
		return "Qwen2"
	}
	declared = strings.TrimSuffix(strings.TrimSuffix(cmp.Or(declared, model.Class), "Fast"), "Tokenizer")
	return cmp.Or(sameClasses[declared], declared, classOfModel[model.Type])
}

// A frame is a post-processor's two templates, in words. A and B are the texts, and any other word is a role
// such as "cls" or a token itself. One that ends in ":1" has that type id.
type frame struct {
	single, pair string
	config       *tokenizerConfig
}

func fixedFrame(single, pair string) func(*tokenizerConfig) *frame {
	return func(c *tokenizerConfig) *frame { return &frame{single, pair, c} }
}

// askedFrame follows add_bos_token and add_eos_token.
func askedFrame(c *tokenizerConfig) *frame {
	first, second := "A", "B:1"
	if c.AddBOS && c.token("bos") != "" {
		first, second = "bos "+first, "bos:1 "+second
	}
	if c.AddEOS && c.token("eos") != "" {
		first, second = first+" eos", second+" eos:1"
	}
	return &frame{first, first + " " + second, c}
}

func whisperFrame(c *tokenizerConfig) *frame {
	prefix := "<|startoftranscript|>"
	for _, setting := range []string{c.Language, c.Task} {
		if setting != "" {
			prefix += " <|" + setting + "|>"
		}
	}
	if !c.Timestamps {
		prefix += " <|notimestamps|>"
	}
	return &frame{prefix + " A eos", prefix + " A B:1 eos:1", c}
}

func (f *frame) template(words string, t *Tokenizer) (template, error) {
	var pieces template
	for word := range strings.FieldsSeq(words) {
		var piece templatePiece
		word, second := strings.CutSuffix(word, ":1")
		if second {
			piece.typeID = 1
		}
		switch word {
		case "A":
			piece.source = firstText
		case "B":
			piece.source = secondText
		default:
			token := f.config.token(word)
			if strings.HasPrefix(word, "<") {
				token = word
			}
			id, ok := t.ID(token)
			if !ok || token == "" {
				return nil, fmt.Errorf("there is no %s token to put around a text", word)
			}
			piece.ids = []int32{id}
		}
		pieces = append(pieces, piece)
	}
	return pieces, nil
}

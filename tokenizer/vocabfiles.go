package tokenizer

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/tenon-ml/tenon/internal/base/textfile"
)

// The limits on vocab.txt, vocab.json, merges.txt and SentencePiece's model are many times the largest published.
const (
	maxVocabularyFile = 64 << 20
	maxListed         = 1 << 22 // lines or pieces
)

// wordPieceMaxChars is the length past which BertTokenizer takes a word as unknown.
const wordPieceMaxChars = 100

func checkSize(path string) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a regular file", path)
	case info.Size() > maxVocabularyFile:
		return fmt.Errorf("%s has %d bytes, and the limit is %d", path, info.Size(), maxVocabularyFile)
	}
	return nil
}

// readLines returns a file's lines up to the last that is not blank, without the white space at their ends.
func readLines(path string) ([]string, error) {
	if err := checkSize(path); err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var lines []string
	used := 0
	for line, err := range textfile.Lines(file) {
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		if len(lines) == maxListed {
			return nil, fmt.Errorf("%s has more than the limit of %d lines", path, maxListed)
		}
		line = strings.TrimRightFunc(line, unicode.IsSpace)
		lines = append(lines, line)
		if line != "" {
			used = len(lines)
		}
	}
	if used == 0 {
		return nil, fmt.Errorf("%s is empty", path)
	}
	return lines[:used], nil
}

// readWordList reads vocab.txt, where a token's id is the number of its line.
func (spec *fileSpec) readWordList(path string, c *tokenizerConfig) error {
	tokens, err := readLines(path)
	if err != nil {
		return err
	}
	// Some published vocabularies have a blank token, so only the model's size can show a stray line.
	tooMany := c.model.VocabSize > 0 && len(tokens) > c.model.VocabSize
	if blank := slices.Index(tokens, ""); blank == 0 || blank > 0 && tooMany {
		return fmt.Errorf("%s: line %d is blank, which would shift the id of every token after it", path, blank+1)
	}
	vocab, err := vocabularyOfList(tokens)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	unknown, err := vocab.unknownID(c.token("unk"))
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	spec.Model = &modelSpec{Type: "WordPiece", built: &wordPiece{vocab, unknown, "##", wordPieceMaxChars}}
	spec.PreTokenizer, spec.Decoder = asJSON(plainPart("BertPreTokenizer")), asJSON(plainPart("WordPiece"))
	return nil
}

// readBytePairs reads vocab.json and the merges.txt that goes with it.
func (spec *fileSpec) readBytePairs(path string, files modelFiles, c *tokenizerConfig) error {
	mergesPath, err := files("merges.txt")
	if errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("%s has no merges.txt beside it", path)
	}
	if err != nil {
		return err
	}
	if err := checkSize(path); err != nil {
		return err
	}
	model := &modelSpec{Type: "BPE"}
	if err := textfile.ReadJSON(path, &model.Vocab); err != nil {
		return err
	}
	vocab, err := parseVocabulary(model.Vocab)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	lines, err := readLines(mergesPath)
	if err != nil {
		return err
	}
	merges, err := mergesOfLines(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), vocab)
	if err != nil {
		return fmt.Errorf("%s: %w", mergesPath, err)
	}
	settings := bpeSettings{unknown: noToken}
	spec.PreTokenizer, spec.Decoder = asJSON(plainPart("ByteLevel")), asJSON(plainPart("ByteLevel"))
	switch c.class {
	case "CLIP":
		settings = bpeSettings{unknown: vocab.idOrNone(c.token("unk")), suffix: "</w>"}
	case "Qwen2":
		spec.Normalizer = asJSON(plainPart("NFC"))
		spec.PreTokenizer = sequenceOf("pretokenizers",
			splitPart(qwen2Pattern, "Isolated", false), object{"type": "ByteLevel", "use_regex": false})
	}
	model.built = newBPE(vocab, merges, settings)
	spec.Model = model
	return nil
}

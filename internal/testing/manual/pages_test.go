package manual_test

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var root = must(filepath.Abs("../../.."))

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// filesEndingIn returns the texts of the project's files, by path.
func filesEndingIn(extension string) map[string]string {
	texts, project := map[string]string{}, os.DirFS(root)
	check(fs.WalkDir(project, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && name != "." && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		if err == nil && path.Ext(name) == extension {
			texts[name] = string(must(fs.ReadFile(project, name)))
		}
		return err
	}))
	return texts
}

// essence leaves out the layout of some code, and the checks of errors that a sample omits.
func essence(code string) string {
	var kept strings.Builder
	for line := range strings.Lines(code) {
		if line = strings.Join(strings.Fields(line), " "); line != "" && line != "check(err)" {
			kept.WriteString("\n" + line)
		}
	}
	return kept.String() + "\n"
}

func TestEverySampleIsAnExcerptOfCode(t *testing.T) {
	var code strings.Builder
	for _, text := range filesEndingIn(".go") {
		code.WriteString(essence(text))
	}
	samples, sample := 0, regexp.MustCompile("(?s)```go\r?\n(.*?)```")
	for page, text := range filesEndingIn(".md") {
		for _, match := range sample.FindAllStringSubmatch(text, -1) {
			if samples++; !strings.Contains(code.String(), essence(match[1])) {
				t.Errorf("no test runs this sample of %s:\n%s", page, match[1])
			}
		}
	}
	if samples == 0 {
		t.Error("found no samples")
	}
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	pages, link := filesEndingIn(".md"), regexp.MustCompile(`\]\(([\w./-]*)(?:#([\w-]+))?\)`)
	code := regexp.MustCompile("(?s)```.*?```|`[^`]+`")
	for page, text := range pages {
		for _, match := range link.FindAllStringSubmatch(code.ReplaceAllString(text, "code"), -1) {
			target := page
			if match[1] != "" {
				target = path.Join(path.Dir(page), match[1])
			}
			if _, err := os.Stat(filepath.Join(root, target)); err != nil || match[2] != "" && !slices.Contains(anchors(pages[target]), match[2]) {
				t.Errorf("%s has the broken link %s", page, match[0])
			}
		}
	}
}

func anchors(page string) (names []string) {
	punctuation := regexp.MustCompile(`[^\w -]`)
	for line := range strings.Lines(page) {
		if strings.HasPrefix(line, "#") {
			names = append(names, strings.Join(strings.Fields(punctuation.ReplaceAllString(strings.ToLower(line), "")), "-"))
		}
	}
	return names
}

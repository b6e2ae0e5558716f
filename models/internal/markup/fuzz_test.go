package markup

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon/tokenizer"
)

func FuzzParse(f *testing.F) {
	for _, body := range []string{
		`[{"name": "f", "arguments": {}}]`, "<function=f><parameter=a>\n[1\n</parameter></function>", `[f(a='\x', b=(1,))]`,
		"call:f{a:\xffb\xff}", "f\xfdid\xfe{}", "f(a=" + strings.Repeat("[", 1000), "<function=f><parameter=a",
	} {
		f.Add(body)
	}
	tools := []tokenizer.Tool{{Name: "f", Parameters: []byte(`{"properties": {"a": {"enum": [1, "b", null]}}}`)}}
	f.Fuzz(func(t *testing.T, body string) {
		for _, family := range families {
			calls, rest := family.Parse(body, tools)
			if len(calls) == 0 && rest != family.Text(body) {
				t.Errorf("text was lost: got %q", rest)
			}
			for _, call := range calls {
				var arguments map[string]json.RawMessage
				if err := json.Unmarshal([]byte(call.Arguments), &arguments); err != nil || call.Name != "f" {
					t.Errorf("got %+v: %v", call, err)
				}
			}
		}
	})
}

package tokenizer_test

import (
	"fmt"
	"log"

	"github.com/tenon-ml/tenon/tokenizer"
)

func Example() {
	tok, err := tokenizer.Load("testdata/uncased.json")
	if err != nil {
		log.Fatal(err)
	}
	encoding, err := tok.Encode("The cats played!", tokenizer.EncodeOptions{MaxLength: 128})
	if err != nil {
		log.Fatal(err)
	}
	for _, id := range encoding.IDs {
		token, _ := tok.Token(id)
		fmt.Println(token)
	}
	fmt.Println(tok.Decode(encoding.IDs, tokenizer.DecodeOptions{SkipSpecial: true}))
	// Output:
	// [CLS]
	// the
	// cats
	// play
	// ##ed
	// !
	// [SEP]
	// the cats played! <nil>
}

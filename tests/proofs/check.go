// Checks proofs with Go's own note and tlog packages, and signs a note with our key file.
// Reads JSON on standard input, and prints the note.
package main

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func open(signed string, known note.Verifiers) (int64, tlog.Hash) {
	lines := strings.Split(must(note.Open([]byte(signed), known)).Text, "\n")
	return must(strconv.ParseInt(lines[1], 10, 64)), must(tlog.ParseHash(lines[2]))
}

func split(proof, prefix string) (number int64, path []tlog.Hash, signed string) {
	opening, signed, _ := strings.Cut(strings.TrimPrefix(proof, prefix), "\n\n")
	lines := strings.Split(opening, "\n")
	for _, line := range lines[1:] {
		path = append(path, must(tlog.ParseHash(line)))
	}
	return must(strconv.ParseInt(lines[0], 10, 64)), path, signed
}

func main() {
	var input struct {
		Verifier, Signer string
		Inclusions       []struct{ Hash, Proof string }
		Consistencies    []struct{ Old, Proof string }
	}
	check(json.NewDecoder(os.Stdin).Decode(&input))
	known := note.VerifierList(must(note.NewVerifier(input.Verifier)))
	for _, one := range input.Inclusions {
		index, path, signed := split(one.Proof, "c2sp.org/tlog-proof@v1\nindex ")
		size, root := open(signed, known)
		leaf := tlog.RecordHash(must(hex.DecodeString(one.Hash)))
		check(tlog.CheckRecord(path, size, root, index, leaf))
	}
	for _, one := range input.Consistencies {
		_, path, signed := split(one.Proof, "old ")
		size, root := open(signed, known)
		oldSize, oldRoot := open(one.Old, known)
		check(tlog.CheckTree(path, size, root, oldSize, oldRoot))
	}
	signer := must(note.NewSigner(input.Signer))
	fmt.Printf("%s", must(note.Sign(&note.Note{Text: "from Go\n"}, signer)))
}

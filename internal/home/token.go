package home

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/trailgate/trailgate/internal/syntax"
)

// TokenPath returns where the Manager's token is.
func (h Home) TokenPath() string { return h.Path(filepath.Join("dircrd", "manager.token")) }

// TokenPathFor returns where the token for another host's Manager is, unless a file is named.
func (h Home) TokenPathFor(host, named string) string {
	return h.Path(cmp.Or(named, filepath.Join("dircrd", host+".token")))
}

// Token returns the Manager's, and makes one if there is none. The caller holds the Manager's lock.
func (h Home) Token() (string, error) {
	exists, err := isPrivate(h.TokenPath(), "token")
	if err == nil && !exists {
		err = Replace(h.TokenPath(), []byte(NewToken()+"\n"), 0o600)
	}
	if err != nil {
		return "", err
	}
	return ReadToken(h.TokenPath())
}

var tokenForm = regexp.MustCompile(`^[!-~]{16,}$`)

// ReadToken reads a file that holds one token.
func ReadToken(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := syntax.ReadText(path, file, syntax.MaxSize)
	if text = strings.TrimSpace(text); err == nil && !tokenForm.MatchString(text) {
		err = fmt.Errorf("%s must hold only a token, which is one word of 16 characters or more", path)
	}
	return text, err
}

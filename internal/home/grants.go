package home

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"time"
)

// Access is what a token lets its bearer do.
type Access string

// A token that may deliver may do nothing else.
const (
	Full     Access = "ALL"
	ReadOnly Access = "READ"
	Deliver  Access = "DELIVER"
)

// Allows reports whether it covers what is needed.
func (a Access) Allows(needed Access) bool { return a == Full || a == needed }

// Grant is a token beside the Manager's own. Only its hash is kept.
type Grant struct {
	Name    string    `json:"name"`
	Access  Access    `json:"access"`
	Hash    string    `json:"sha256,omitempty"`
	Created time.Time `json:"created"`
}

// HashToken returns a Grant's Hash.
func HashToken(token string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(token))) }

// NewToken makes one.
func NewToken() string { return rand.Text() + rand.Text() }

func (h Home) grantsPath() string { return h.Path(filepath.Join("dircrd", "tokens.json")) }

// Grants returns them all.
func (h Home) Grants() ([]Grant, error) { return loadPrivate[Grant](h.grantsPath(), "tokens") }

// ChangeGrants stores what change makes of them.
func (h Home) ChangeGrants(ctx context.Context, change func([]Grant) ([]Grant, error)) error {
	return changePrivate(ctx, h, h.grantsPath(), h.Grants, change)
}

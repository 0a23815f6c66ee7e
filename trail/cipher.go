package trail

import (
	"cmp"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
)

// Key encrypts trails. Its name is for people: a file knows it by its ID.
type Key struct {
	Name   string
	Secret [32]byte
}

// ID tells keys apart, and gives nothing away.
func (k Key) ID() string { return hex.EncodeToString(k.derive(nil, "trailgate key id")[:8]) }

// String keeps the secret out of messages.
func (k Key) String() string { return k.Name + " (" + k.ID() + ")" }

func (k Key) derive(salt []byte, purpose string) []byte {
	derived, _ := hkdf.Key(sha256.New, k.Secret[:], salt, purpose, 32) // it fails only for a greater length
	return derived
}

// Keyring is asked for its keys whenever an encrypted file is opened.
type Keyring interface {
	Keys() ([]Key, error)
}

// WithKeys returns the same trail, of which encrypted files can be read too.
func (f Files) WithKeys(keys Keyring) Files {
	f.keys = keys
	return f
}

// OnlyEncrypted returns the same trail, of which a file that is not encrypted is
// refused. Anyone who can write to the folder could have made such a one.
func (f Files) OnlyEncrypted() Files {
	f.onlyEncrypted = true
	return f
}

const cipherName = "AES-256-GCM"

// encryption is a file header's word on how its blocks are encrypted.
type encryption struct {
	Cipher  string `json:"cipher"`
	KeyName string `json:"key_name"`
	KeyID   string `json:"key_id"`
	Salt    []byte `json:"salt"`
}

func newEncryption(k Key) *encryption {
	e := &encryption{Cipher: cipherName, KeyName: k.Name, KeyID: k.ID(), Salt: make([]byte, 32)}
	_, _ = rand.Read(e.Salt) // it never fails
	return e
}

// fileCipher encrypts and authenticates the blocks of one file. It is nil for a
// file that is not encrypted. Its key comes from the whole header, salt and all,
// so each block vouches for that too, and a block's offset is a nonce that no other has.
type fileCipher struct{ aead cipher.AEAD }

const tagSize = 16

func (k Key) cipherFor(h *header) *fileCipher {
	// Neither fails for a key of this length.
	blocks, _ := aes.NewCipher(k.derive(h.digest[:], "trailgate trail file"))
	aead, _ := cipher.NewGCM(blocks)
	return &fileCipher{aead}
}

func (f Files) cipherOf(h *header) (*fileCipher, error) {
	e := h.Encryption
	switch {
	case e == nil && f.onlyEncrypted:
		return nil, &KeyError{File: f.Path(h.Seq)}
	case e == nil:
		return nil, nil
	}
	missing := &KeyError{File: f.Path(h.Seq), Name: e.KeyName, ID: e.KeyID}
	if f.keys == nil {
		return nil, missing
	}
	keys, err := f.keys.Keys()
	for _, k := range keys {
		if k.ID() == e.KeyID {
			return k.cipherFor(h), nil
		}
		missing.Wrong = missing.Wrong || k.Name == e.KeyName
	}
	return nil, cmp.Or[error](err, missing)
}

func nonceOf(b *block) []byte { return order.AppendUint64(make([]byte, 4, 12), uint64(b.offset)) }

// encrypt appends to dst, which may be payload's own memory.
func (c *fileCipher) encrypt(dst []byte, b *block, payload []byte) []byte {
	return c.aead.Seal(dst, nonceOf(b), payload, b.appendFields(nil))
}

var errForged = errors.New("the checksums hold and the key is right, but the block or the file's header is not what was encrypted")

func (c *fileCipher) decrypt(dst []byte, b *block, payload []byte) ([]byte, error) {
	plain, err := c.aead.Open(dst, nonceOf(b), payload, b.appendFields(nil))
	if err != nil {
		return nil, errForged
	}
	return plain, nil
}

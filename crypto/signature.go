package crypto

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// PublicKeys verifies signed documents. It maps key ids to keys.
type PublicKeys map[string]ed25519.PublicKey

type envelope struct {
	Signed    json.RawMessage `json:"signed"`
	Key       string          `json:"key"`
	Signature []byte          `json:"signature"`
}

// encode gives an envelope its one valid spelling, so that no byte of a stored document can change unnoticed.
func (e envelope) encode() []byte {
	return fmt.Appendf(nil, "{\"signed\":\n%s\n,\"key\":%q,\"signature\":%q}\n",
		[]byte(e.Signed), e.Key, base64.StdEncoding.EncodeToString(e.Signature))
}

// Sign wraps one line of JSON in a JSON document that holds it, unchanged, as its second line, with a signature.
func (k *Keyring) Sign(payload []byte) []byte {
	return envelope{Signed: payload, Key: k.CurrentKey(), Signature: ed25519.Sign(k.signer, payload)}.encode()
}

// PublicKeys returns every public key, the retired ones too, which is what history needs.
func (k *Keyring) PublicKeys() PublicKeys {
	keys := PublicKeys{}
	for _, key := range k.doc.Keys {
		keys[keyID(key.PublicKey)] = key.PublicKey
	}
	return keys
}

// Verify returns the payload of a document made by Sign, and the id of the key that signed it.
func (keys PublicKeys) Verify(document []byte) (payload []byte, signer string, err error) {
	var e envelope
	if json.Unmarshal(document, &e) != nil || !bytes.Equal(e.encode(), document) {
		return nil, "", errors.New("it is not a signed document")
	}
	key, known := keys[e.Key]
	if !known {
		return nil, "", fmt.Errorf("it is signed by the unknown key %.16q", e.Key)
	}
	if !ed25519.Verify(key, e.Signed, e.Signature) {
		return nil, "", errors.New("its signature does not match its content")
	}
	return e.Signed, e.Key, nil
}

// PEM returns the keys as PKIX blocks, which openssl reads too.
func (keys PublicKeys) PEM() []byte {
	var out []byte
	for _, id := range slices.Sorted(maps.Keys(keys)) {
		der, _ := x509.MarshalPKIXPublicKey(keys[id]) // Ed25519 is a supported type.
		out = fmt.Appendf(out, "terrajob key %s\n%s",
			id, pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}))
	}
	return out
}

// ParsePublicKeys reads what PEM wrote.
func ParsePublicKeys(data []byte) (PublicKeys, error) {
	keys := PublicKeys{}
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		parsed, err := x509.ParsePKIXPublicKey(block.Bytes)
		key, isEd25519 := parsed.(ed25519.PublicKey)
		if err != nil || !isEd25519 {
			return nil, fmt.Errorf("PEM block %d is not an Ed25519 public key", len(keys)+1)
		}
		keys[keyID(key)] = key
	}
	if len(keys) == 0 {
		return nil, errors.New(`it holds no public key; "terrajob keys export --public" writes them`)
	}
	return keys, nil
}

func keyID(key ed25519.PublicKey) string {
	sum := sha256.Sum256(key)
	return hex.EncodeToString(sum[:8])
}

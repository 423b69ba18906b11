variable "greeting" {
  type = string
}

resource "random_pet" "name" {}

resource "tls_private_key" "key" {
  algorithm = "ED25519"
}

resource "terraform_data" "message" {
  input = "${var.greeting}, ${random_pet.name.id}"
}

output "message" {
  value = terraform_data.message.output
}

output "fingerprint" {
  value = tls_private_key.key.public_key_fingerprint_sha256
}

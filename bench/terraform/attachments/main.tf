# The provider takes its credentials from OS_* variables.
terraform {
  required_providers {
    openstack = {
      source  = "hashicorp/openstack"
      version = "= 1.31.0"
    }
  }
}

variable "server_id" {
  type = string
}

variable "volume_ids" {
  type = set(string)
}

resource "openstack_compute_volume_attach_v2" "data" {
  for_each    = var.volume_ids
  volume_id   = each.value
  instance_id = var.server_id
}

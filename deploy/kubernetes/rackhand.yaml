# See docs/configuration.md. The files of the Secret rackhand-credentials lie beside this one.
version: 1
# clouds:
#   paris: { provider: scaleway, zone: fr-par-1, secretKeyFile: scaleway-secret-key }
# protected: [db-1, { tags: [keep] }]
# webhooks:
#   chat: { urlFile: chat-url }
# notify:
#   - { webhook: chat, on: [failed, halted, abandoned, awaiting-approval] }

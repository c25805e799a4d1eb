from .alignment import aligned_rows as aligned_rows
from .intake import Customers as Customers
from .party_data import PartyData as PartyData
